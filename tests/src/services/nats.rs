//! A NATS server with JetStream in a temporary folder, and a client of it.

use std::{env, fs, net::TcpStream, path::Path, time::Duration};

use async_nats::{
    ConnectOptions, Error,
    jetstream::{self, consumer::pull, stream},
};
use futures_util::{StreamExt, TryStreamExt};
use rustix::process::Signal;
use tempfile::TempDir;

use super::{Certificates, Machine, Service, free_port};
use crate::repository;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Nats {
    service: Service,
    _folder: TempDir,
    pub port: u16,
    /// Good for `127.0.0.1` alone. They are `ca.pem`, `server.pem` and `server.key` to the server.
    pub certificates: Certificates,
    login: ConnectOptions,
}

impl Nats {
    /// It asks for no login.
    #[track_caller]
    pub fn start() -> Self {
        Self::start_with("", ConnectOptions::new())
    }

    /// `settings` go in the server's config file, and `login` is how the test's own client gets in.
    #[track_caller]
    pub fn start_with(settings: &str, login: ConnectOptions) -> Self {
        Self::start_on(None, &env::temp_dir(), &format!("jetstream {{ store_dir: data }}\n{settings}"), login)
    }

    /// It syncs each write before it answers.
    #[track_caller]
    pub(super) fn start_synced(machine: Option<&Machine>, parent: &Path, settings: &str) -> Self {
        let settings = format!("jetstream {{ store_dir: data, sync_interval: always }}\n{settings}");
        Self::start_on(machine, parent, &settings, ConnectOptions::new())
    }

    #[track_caller]
    fn start_on(machine: Option<&Machine>, parent: &Path, settings: &str, login: ConnectOptions) -> Self {
        let program = repository("target/services/nats/nats-server");
        assert!(program.exists(), "nats-server has not been fetched; run `tests/services/fetch nats`");
        let folder = TempDir::with_prefix_in("arashi-nats-", parent).expect("a temporary folder can be made");
        let (port, certificates) = (free_port(), Certificates::write(folder.path(), &["127.0.0.1"]));
        let settings = format!("listen: 127.0.0.1:{port}\n{settings}\n");
        fs::write(folder.path().join("nats.conf"), settings).expect("the folder is writable");
        let command = [program.display().to_string(), "--config".to_owned(), "nats.conf".to_owned()];
        let command = Vec::from_iter(machine.into_iter().flat_map(Machine::enter).chain(command));
        let service = Service::new(folder.path(), &command[0], &command[1..]);
        machine.inspect(|machine| machine.export(port));
        let nats = Self { service, _folder: folder, port, certificates, login };
        nats.start_again();
        nats
    }

    #[track_caller]
    pub fn stop(&self) {
        self.service.stop(Signal::TERM);
    }

    /// On the same port and data.
    #[track_caller]
    pub fn start_again(&self) {
        self.service.start(|| TcpStream::connect(self.address()).is_ok());
    }

    pub fn service(&self) -> &Service {
        &self.service
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// Does some work on a new connection.
    #[track_caller]
    pub fn with<T>(&self, work: impl AsyncFnOnce(jetstream::Context) -> Result<T, Error>) -> T {
        self.work_within(PATIENCE, work).unwrap_or_else(|error| panic!("{error}\n{}", self.service.log()))
    }

    /// As [`Self::with`], for a server that may be down or without a leader.
    pub fn attempt<T>(&self, work: impl AsyncFnOnce(jetstream::Context) -> Result<T, Error>) -> Result<T, Error> {
        if !self.service.is_running() {
            return Err("it is not running".into());
        }
        self.work_within(Duration::from_secs(2), work)
    }

    fn work_within<T>(
        &self,
        patience: Duration,
        work: impl AsyncFnOnce(jetstream::Context) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let login = self.login.clone().connection_timeout(patience);
        runtime.block_on(async {
            let mut context = jetstream::new(login.connect(self.address()).await?);
            context.set_timeout(patience);
            work(context).await
        })
    }

    /// The stream `name` takes the subject `name` and all under it.
    #[track_caller]
    pub fn create_stream(&self, name: &str, config: stream::Config) {
        let config =
            stream::Config { name: name.to_owned(), subjects: vec![name.into(), format!("{name}.>")], ..config };
        self.with(async |context| Ok(context.create_stream(config).await.map(drop)?));
    }

    /// Publishes each payload to the subject that comes with it.
    #[track_caller]
    pub fn write<'a>(&self, messages: impl IntoIterator<Item = (&'a str, String)>) {
        let messages: Vec<_> = messages.into_iter().collect();
        self.with(async |context| {
            for some in messages.chunks(1000) {
                let mut acks = Vec::new();
                for (subject, payload) in some {
                    acks.push(context.publish(subject.to_string(), payload.clone().into()).await?);
                }
                for ack in acks {
                    ack.await?;
                }
            }
            Ok(())
        });
    }

    #[track_caller]
    pub fn state(&self, stream: &str) -> stream::State {
        self.with(async |context| Ok(context.get_stream(stream).await?.cached_info().state.clone()))
    }

    /// All that the stream holds now.
    #[track_caller]
    pub fn read(&self, stream: &str) -> Vec<async_nats::Message> {
        self.with(async |context| {
            let stream = context.get_stream(stream).await?;
            let messages = stream.create_consumer(pull::OrderedConfig::default()).await?.messages().await?;
            let messages = messages.take(stream.cached_info().state.messages as usize);
            Ok(messages.map_ok(|message| message.message).try_collect().await?)
        })
    }

    #[track_caller]
    pub fn values(&self, stream: &str) -> Vec<String> {
        self.read(stream).iter().map(|message| String::from_utf8_lossy(&message.payload).into_owned()).collect()
    }
}
