//! An HTTP service on loopback, which answers as a test tells it to and remembers what it was asked.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener},
    sync::{Arc, Mutex},
    thread,
    time::Instant,
};

use arashi_tests::services::Certificates;
use rustls::{
    ServerConfig, ServerConnection, StreamOwned,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub body: String,
    pub at: Instant,
}

pub enum Reply {
    /// A status, lines of headers, and a body.
    With(u16, String, String),
    Never,
}

pub fn reply(status: u16, body: impl Into<String>) -> Reply {
    Reply::With(status, String::new(), body.into())
}

pub fn redirect(status: u16, to: &str) -> Reply {
    Reply::With(status, format!("Location: {to}\r\n"), String::new())
}

type Handler = dyn Fn(&Request) -> Reply + Send + Sync;

pub struct Service {
    pub address: SocketAddr,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Service {
    pub fn start(handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::listen(0, None, Arc::new(handler))
    }

    pub fn start_at(port: u16, handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::listen(port, None, Arc::new(handler))
    }

    pub fn with_tls(files: &Certificates, handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let chain = vec![CertificateDer::from_pem_file(&files.certificate).unwrap()];
        let key = PrivateKeyDer::from_pem_file(&files.key).unwrap();
        #[expect(deprecated, reason = "there is only one provider in the build")]
        let config = ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key).unwrap();
        Self::listen(0, Some(Arc::new(config)), Arc::new(handler))
    }

    fn listen(port: u16, tls: Option<Arc<ServerConfig>>, handler: Arc<Handler>) -> Self {
        let listener = TcpListener::bind(("127.0.0.1", port)).unwrap();
        let service = Self { address: listener.local_addr().unwrap(), requests: Arc::default() };
        let requests = service.requests.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (tls, handler, requests) = (tls.clone(), handler.clone(), requests.clone());
                thread::spawn(move || match tls {
                    Some(tls) => {
                        serve(StreamOwned::new(ServerConnection::new(tls).unwrap(), stream), &*handler, &requests)
                    }
                    None => serve(stream, &*handler, &requests),
                });
            }
        });
        service
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub fn paths(&self) -> Vec<String> {
        self.requests().into_iter().map(|request| request.path).collect()
    }
}

fn serve(stream: impl Read + Write, handler: &Handler, requests: &Mutex<Vec<Request>>) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let head: Vec<_> = (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let Some([method, path, _]) =
            head.first().and_then(|line| <[_; 3]>::try_from(Vec::from_iter(line.split(' '))).ok())
        else {
            return Ok(());
        };
        let headers = head[1..].iter().filter_map(|line| line.split_once(": "));
        let headers: BTreeMap<_, _> = headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
        let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        stream.read_exact(&mut body)?;
        let body = String::from_utf8(body).unwrap();
        let request = Request { method: method.into(), path: path.into(), headers, body, at: Instant::now() };
        requests.lock().unwrap().push(request.clone());
        let Reply::With(status, headers, body) = handler(&request) else {
            return io::copy(&mut stream, &mut io::sink()).map(drop);
        };
        let response = format!("HTTP/1.1 {status} X\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len());
        stream.get_mut().write_all(response.as_bytes())?;
    }
}
