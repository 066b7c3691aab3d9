//! Accepts connections and speaks HTTP on them.

use std::{io, net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use arashi_cluster::Tunnel;
use axum::{Router, http::Request, middleware};
use hyper::{
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpSocket, TcpStream},
    sync::watch,
    time::{sleep, timeout},
};

use super::{
    PATIENCE, Tls,
    body::Paced,
    connections::{Connection, Connections},
    dashboard, local, mark_private, refusal,
    socket::Socket,
    v1,
};
use crate::{
    App, Deployment,
    cluster::{Errand, admit_passed},
};

const BACKLOG: u32 = 1024;
/// The request line and the headers together.
const MAX_HEAD_BYTES: usize = 32 << 10;
const MAX_BUFFER_BYTES: usize = 64 << 10;
/// How long the last answers get to leave.
const CLOSING_TIME: Duration = Duration::from_millis(500);
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// A port that is bound but not yet served, so that a taken one is found before anything runs.
pub struct Listener(TcpListener);

pub struct Serving {
    closing: Arc<watch::Sender<bool>>,
}

#[derive(Clone)]
pub(super) struct Closing(watch::Receiver<bool>);

/// Marks a request that another node took, and has passed on to this one.
#[derive(Clone)]
pub(super) struct Passed;

#[derive(Clone)]
struct Site {
    routes: Router,
    tls: Option<Tls>,
    audience: Audience,
    closing: Closing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Audience {
    OwnMachine,
    Tenants,
}

impl Closing {
    pub async fn begun(&mut self) {
        // A dropped `Serving` closes too.
        let _ = self.0.wait_for(|closing| *closing).await;
    }
}

impl Listener {
    pub async fn bind(address: impl Into<SocketAddr>) -> io::Result<Self> {
        let address = address.into();
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        // Connections inherit it, so a quiet stream to a machine that has gone ends at last.
        socket.set_keepalive(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG).map(Self)
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }

    /// Serves the latest deployment with no token, on the current tokio runtime. The address must be a
    /// [`Loopback`](super::Loopback).
    pub fn serve(self, deployment: watch::Receiver<Deployment>) -> Serving {
        let (site, serving) = Site::new(Audience::OwnMachine, None, |closing| local::routes(deployment, closing));
        tokio::spawn(self.accept(site));
        serving
    }

    /// Serves the whole API, on the current tokio runtime.
    pub fn serve_api(self, app: App, tls: Option<Tls>) -> Serving {
        let (site, serving) = Site::new(Audience::Tenants, tls, |_| v1::routes(app.clone()));
        // The listener of tunnels lasts as long as the process, and must not count as a connection to be closed.
        let (routes, closing) = (site.routes.clone(), Arc::downgrade(&serving.closing));
        admit_passed(app, move |errand, tunnel| {
            let closing = closing.upgrade().map(|closing| Closing(closing.subscribe()));
            let site =
                closing.map(|closing| Site { routes: routes.clone(), tls: None, audience: Audience::Tenants, closing });
            async move {
                if let Some(site) = site {
                    site.attend_passed(errand, tunnel).await;
                }
            }
        });
        tokio::spawn(self.accept(site));
        serving
    }

    async fn accept(self, mut site: Site) {
        let connections = match site.audience {
            Audience::OwnMachine => Connections::first_come(256),
            Audience::Tenants => Connections::busy_first(1024),
        };
        loop {
            let accepted = tokio::select! {
                accepted = self.0.accept() => accepted,
                () = site.closing.begun() => return,
            };
            let Ok((mut stream, peer)) = accepted else {
                // Most likely out of file descriptors, which trying again at once would not cure.
                sleep(ACCEPT_PAUSE).await;
                continue;
            };
            match connections.admit(peer) {
                Ok(connection) => drop(tokio::spawn(site.clone().attend(stream, connection))),
                Err(_) if site.tls.is_some() => {}
                Err(error) => {
                    let answer = refusal::unread(error, site.audience == Audience::OwnMachine);
                    // A new socket has room for it, so this does not wait on the client.
                    let _ = timeout(ACCEPT_PAUSE, stream.write_all(answer.as_bytes())).await;
                }
            }
        }
    }
}

impl Serving {
    /// Tells unanswered requests that the server is going, and closes every connection.
    pub async fn close(self) {
        self.closing.send_replace(true);
        let _ = timeout(CLOSING_TIME, self.closing.closed()).await;
    }
}

impl Site {
    fn new(audience: Audience, tls: Option<Tls>, routes: impl FnOnce(Closing) -> Router) -> (Self, Serving) {
        let (sender, receiver) = watch::channel(false);
        let closing = Closing(receiver);
        let routes = routes(closing.clone()).merge(dashboard::routes()).layer(middleware::map_response(mark_private));
        (Self { routes, tls, audience, closing }, Serving { closing: Arc::new(sender) })
    }

    /// A connection's errors are its client's doing, and it has been told what it could be.
    async fn attend(self, stream: TcpStream, connection: Connection) {
        let _ = stream.set_nodelay(true);
        let socket = Socket::new(stream);
        let conversation = async {
            let Some(tls) = &self.tls else { return self.converse(socket, &connection, None).await };
            // Boxed, so that a plain connection does not carry the room for a TLS session.
            Box::pin(async {
                if let Ok(Ok(socket)) = timeout(PATIENCE, tls.0.accept(socket)).await {
                    self.converse(socket, &connection, None).await;
                }
            })
            .await;
        };
        tokio::select! {
            () = conversation => {}
            () = connection.evicted() => {}
        }
    }

    /// Its client has a place among the connections of the node that took the request.
    async fn attend_passed(self, errand: Errand, tunnel: Tunnel) {
        if let Ok(connection) = Connections::first_come(1).admit(errand.client) {
            self.converse(tunnel, &connection, Some(&errand)).await;
        }
    }

    async fn converse(
        &self,
        socket: impl AsyncRead + AsyncWrite + Unpin,
        connection: &Connection,
        errand: Option<&Errand>,
    ) {
        let routes = TowerToHyperService::new(self.routes.clone());
        let service = service_fn(|mut request: Request<Incoming>| {
            request.extensions_mut().insert(connection.clone());
            if let Some(errand) = errand {
                errand.authorize(request.headers_mut());
                request.extensions_mut().insert(Passed);
            }
            routes.call(request.map(Paced::new))
        });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(PATIENCE);
        http.max_header_size(MAX_HEAD_BYTES).max_buf_size(MAX_BUFFER_BYTES);
        // With streams, a client's closing is the only sign that it has gone from one that is quiet.
        http.half_close(self.audience == Audience::OwnMachine);
        let mut exchange = pin!(http.serve_connection(TokioIo::new(socket), service));
        let mut closing = self.closing.clone();
        tokio::select! {
            _ = exchange.as_mut() => return,
            () = closing.begun() => exchange.as_mut().graceful_shutdown(),
        }
        let _ = exchange.await;
    }
}
