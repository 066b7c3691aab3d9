//! A proxy between one client and its NATS servers, which can stop the traffic at a chosen message.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, TcpListener, TcpStream},
    sync::{Arc, Mutex, OnceLock, mpsc},
};

use super::{Listener, NatsCluster, join};

/// One `PUB`, `HPUB`, `MSG` or `HMSG` of the NATS protocol.
#[derive(Clone, Debug)]
pub struct Message {
    /// It goes from the client to the server.
    pub is_sent: bool,
    pub subject: String,
    pub reply: Option<String>,
    pub headers: Vec<(String, String)>,
    pub payload: Vec<u8>,
}

pub struct Wiretap {
    listeners: Vec<(String, Listener)>,
    trap: Arc<Mutex<Option<Trap>>>,
}

struct Trap {
    springs: Box<dyn FnMut(&Message) -> bool + Send>,
    caught: Arc<OnceLock<Message>>,
    released: mpsc::Receiver<()>,
}

/// While it has a message, all that follows it in the same direction waits too. Dropping it breaks that connection,
/// and none of them ever arrives.
pub struct Hold {
    caught: Arc<OnceLock<Message>>,
    release: mpsc::Sender<()>,
    trap: Arc<Mutex<Option<Trap>>>,
}

impl Wiretap {
    pub fn new(nats: &NatsCluster) -> Self {
        let trap = Arc::<Mutex<Option<Trap>>>::default();
        let listen = |address: String| {
            let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a port is free");
            let (url, trap) = (format!("nats://{}", socket.local_addr().expect("it is bound")), Arc::clone(&trap));
            let serve = move |client: TcpStream| {
                if let Ok(server) = TcpStream::connect(&address) {
                    join(&client, &server, |from, to| pass(from, to, &trap));
                }
            };
            (url, Listener::new(socket, serve))
        };
        Self { listeners: nats.iter().map(|server| listen(server.address())).collect(), trap }
    }

    /// For `--cluster`.
    pub fn urls(&self) -> String {
        Vec::from_iter(self.listeners.iter().map(|(url, _)| url.as_str())).join(",")
    }

    /// Shows `springs` each message from now on, and stops the first that it chooses.
    pub fn hold(&self, springs: impl FnMut(&Message) -> bool + Send + 'static) -> Hold {
        let (caught, (release, released)) = (Arc::default(), mpsc::channel());
        let trap = Trap { springs: Box::new(springs), caught: Arc::clone(&caught), released };
        *self.trap.lock().expect("no holder panics") = Some(trap);
        Hold { caught, release, trap: Arc::clone(&self.trap) }
    }
}

impl Hold {
    pub fn has_caught(&self) -> bool {
        self.caught.get().is_some()
    }

    /// Drops it, and gives the message.
    #[track_caller]
    pub fn lose(self) -> Message {
        self.caught.get().expect("it has caught a message").clone()
    }

    pub fn release(self) {
        let _ = self.release.send(());
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        if let Ok(mut trap) = self.trap.lock() {
            trap.take_if(|trap| Arc::ptr_eq(&trap.caught, &self.caught));
        }
    }
}

fn pass(from: &TcpStream, mut to: &TcpStream, trap: &Mutex<Option<Trap>>) -> io::Result<()> {
    let mut from = BufReader::new(from);
    loop {
        let mut bytes = Vec::new();
        if from.read_until(b'\n', &mut bytes)? == 0 {
            return Ok(());
        }
        if let Some(message) = read_message(&mut from, &mut bytes)? {
            let sprung = trap.lock().expect("no holder panics").take_if(|trap| (trap.springs)(&message));
            if let Some(Trap { caught, released, .. }) = sprung {
                caught.get_or_init(|| message);
                released.recv().map_err(io::Error::other)?;
            }
        }
        to.write_all(&bytes)?;
    }
}

/// `bytes` has a line of the protocol. If that begins a message, the rest of the message is added to it.
fn read_message(from: &mut impl Read, bytes: &mut Vec<u8>) -> io::Result<Option<Message>> {
    let line = String::from_utf8_lossy(bytes).into_owned();
    let (is_sent, subject, reply, header_size, size) = match &Vec::from_iter(line.split_ascii_whitespace())[..] {
        ["PUB", subject, reply @ .., size] => (true, *subject, reply.first().copied(), "0", *size),
        ["HPUB", subject, reply @ .., headers, size] => (true, *subject, reply.first().copied(), *headers, *size),
        ["MSG", subject, _, reply @ .., size] => (false, *subject, reply.first().copied(), "0", *size),
        ["HMSG", subject, _, reply @ .., headers, size] => (false, *subject, reply.first().copied(), *headers, *size),
        _ => return Ok(None),
    };
    let number = |text: &str| text.parse::<usize>().map_err(io::Error::other);
    let (start, size) = (bytes.len(), number(size)?);
    bytes.resize(start + size + "\r\n".len(), 0);
    from.read_exact(&mut bytes[start..])?;
    let (headers, payload) = bytes[start..][..size].split_at(number(header_size)?);
    let headers = String::from_utf8_lossy(headers);
    let headers = headers.lines().skip(1).filter_map(|header| header.split_once(':'));
    Ok(Some(Message {
        is_sent,
        subject: subject.to_owned(),
        reply: reply.map(str::to_owned),
        headers: headers.map(|(name, value)| (name.to_owned(), value.trim().to_owned())).collect(),
        payload: payload.to_vec(),
    }))
}
