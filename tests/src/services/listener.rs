//! A listener of the test's own, and the passing on of what it accepts.

use std::{
    io::{self, ErrorKind},
    net::{Shutdown, TcpListener, TcpStream},
    sync::Arc,
    thread,
    time::Duration,
};

/// Gives each connection a thread, until it is dropped.
pub struct Listener {
    _is_open: Arc<()>,
}

impl Listener {
    pub fn new(socket: TcpListener, serve: impl Fn(TcpStream) + Clone + Send + 'static) -> Self {
        let is_open = Arc::new(());
        let watched = Arc::downgrade(&is_open);
        socket.set_nonblocking(true).expect("a listener need not block");
        thread::spawn(move || {
            while watched.strong_count() > 0 {
                match socket.accept() {
                    Ok((client, _)) => {
                        let serve = serve.clone();
                        thread::spawn(move || serve(client));
                    }
                    Err(error) if error.kind() == ErrorKind::WouldBlock => thread::sleep(Duration::from_millis(5)),
                    Err(_) => {}
                }
            }
        });
        Self { _is_open: is_open }
    }
}

/// Runs `pass(from, to)` in both directions, and closes both connections once either has ended.
pub fn join(client: &TcpStream, server: &TcpStream, pass: impl Fn(&TcpStream, &TcpStream) -> io::Result<()> + Sync) {
    let pass_and_close = |from: &TcpStream, to: &TcpStream| {
        let _ = to.set_nodelay(true).and_then(|()| pass(from, to));
        let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
    };
    thread::scope(|scope| {
        scope.spawn(|| pass_and_close(client, server));
        pass_and_close(server, client);
    });
}
