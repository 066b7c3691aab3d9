//! A deployment's queries and status over HTTP, for programs on the same machine.

mod drpc;
mod local;
mod refusal;
mod socket;

use std::{io, net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use axum::{Json, Router, extract::State, http::StatusCode, middleware, routing::get};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    io::AsyncWriteExt,
    net::{TcpListener, TcpStream},
    sync::{Semaphore, watch},
    time::{sleep, timeout},
};

pub use self::local::Loopback;
use self::{refusal::Refusal, socket::Socket};
use crate::Deployment;

const MAX_CONNECTIONS: usize = 256;
/// The request line and the headers together.
const MAX_HEAD_BYTES: usize = 32 << 10;
/// How long a client may take to send a head, to send a body, or to make room for more of an answer.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long the last answers get to leave.
const CLOSING_TIME: Duration = Duration::from_millis(500);
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// A port that is bound but not yet served, so that a taken one is found before anything runs.
pub struct Listener(TcpListener);

pub struct Serving {
    closing: watch::Sender<bool>,
}

#[derive(Clone)]
struct Site {
    deployment: Deployment,
    closing: Closing,
}

#[derive(Clone)]
struct Closing(watch::Receiver<bool>);

impl Closing {
    async fn begun(&mut self) {
        // A dropped `Serving` closes too.
        let _ = self.0.wait_for(|closing| *closing).await;
    }
}

impl Listener {
    pub async fn bind(address: Loopback) -> io::Result<Self> {
        TcpListener::bind(address.0).await.map(Self)
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }

    /// Serves on the current tokio runtime.
    pub fn serve(self, deployment: Deployment) -> Serving {
        let (sender, receiver) = watch::channel(false);
        let closing = Closing(receiver);
        tokio::spawn(self.accept(routes(Site { deployment, closing: closing.clone() }), closing));
        Serving { closing: sender }
    }

    async fn accept(self, routes: Router, mut closing: Closing) {
        let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        loop {
            let accepted = tokio::select! {
                accepted = self.0.accept() => accepted,
                () = closing.begun() => return,
            };
            let Ok((mut stream, _)) = accepted else {
                // Most likely out of file descriptors, which trying again at once would not cure.
                sleep(ACCEPT_PAUSE).await;
                continue;
            };
            let Ok(place) = places.clone().try_acquire_owned() else {
                // A new socket has room for it, so this does not wait on the client.
                let _ = timeout(ACCEPT_PAUSE, stream.write_all(refusal::too_many_connections().as_bytes())).await;
                continue;
            };
            let (routes, closing) = (routes.clone(), closing.clone());
            tokio::spawn(async move {
                converse(stream, routes, closing).await;
                drop(place);
            });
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

/// A connection's errors are its client's doing, and hyper has told it what it could.
async fn converse(stream: TcpStream, routes: Router, mut closing: Closing) {
    let _ = stream.set_nodelay(true);
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_header_size(MAX_HEAD_BYTES).half_close(true);
    let socket = TokioIo::new(Socket::new(stream));
    let mut connection = pin!(http.serve_connection(socket, TowerToHyperService::new(routes)));
    tokio::select! {
        _ = connection.as_mut() => return,
        () = closing.begun() => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}

fn routes(site: Site) -> Router {
    let no_route = "the routes are POST /drpc/NAME, GET /drpc/NAME/ARGS and GET /status";
    Router::new()
        .route("/status", get(async |State(site): State<Site>| Json(site.deployment.topology().status())))
        .route("/drpc/{name}", get(drpc::get).post(drpc::post))
        .route("/drpc/{name}/", get(drpc::get).post(drpc::post))
        .route("/drpc/{name}/{*args}", get(drpc::get))
        .method_not_allowed_fallback(async move || Refusal::new(StatusCode::METHOD_NOT_ALLOWED, no_route))
        .fallback(async move || Refusal::new(StatusCode::NOT_FOUND, no_route))
        .layer(middleware::from_fn(local::guard))
        .with_state(site)
}
