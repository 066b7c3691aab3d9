//! `arashi serve` on a free loopback port.

use std::{ops::Deref, sync::Arc};

use crate::{Client, Ended, Invocation, Running, Scratch, Signal};

/// Derefs to the [`Client`] of the server's admin, which acts in the tenant `default`. Killed when dropped.
///
/// Its scratch folder is the working directory of the server and of its clients. The server's own files are
/// in `server` there.
pub struct Server {
    admin: Client,
    name: String,
    serve: Invocation,
}

impl Server {
    pub const DATA_DIR: &str = "server";

    #[track_caller]
    pub fn start() -> Self {
        Self::start_with(|serve| serve)
    }

    /// `adjust` can add flags and variables to `arashi serve`, or wrap it in a shell.
    #[track_caller]
    pub fn start_with(adjust: impl FnOnce(Invocation) -> Invocation) -> Self {
        let dir = Arc::new(Scratch::new());
        let serve = adjust(dir.arashi(["serve", "--data-dir", Self::DATA_DIR]).listen());
        Self::start_in(dir, Self::DATA_DIR, serve)
    }

    /// For a client that outlives a restart.
    #[track_caller]
    pub fn start_on_fixed_port() -> Self {
        let (dir, address) = (Arc::new(Scratch::new()), format!("127.0.0.1:{}", crate::services::free_port()));
        let serve = dir.arashi(["serve", "--data-dir", Self::DATA_DIR, "--listen", &address]);
        Self::start_in(dir, Self::DATA_DIR, serve)
    }

    /// `serve` has `name` as its data folder.
    #[track_caller]
    pub(crate) fn start_in(dir: Arc<Scratch>, name: &str, serve: Invocation) -> Self {
        let mut admin = Client::new(dir, serve.spawn());
        admin.wait_until_ready();
        admin.token = admin.dir().read(&format!("{name}/admin.token")).trim().to_owned();
        Self { admin, name: name.to_owned(), serve }
    }

    /// Of its data folder, and in a cluster of the node.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Signals it and waits for its exit. Its clients go on working after [`Self::start_again`].
    #[track_caller]
    pub fn stop(&self, signal: Signal) -> Ended {
        let process = self.process();
        process.signal(signal);
        process.ended()
    }

    #[track_caller]
    pub fn kill(&self) -> Ended {
        self.stop(Signal::KILL)
    }

    /// Starts it on the same folder, and waits until it is ready.
    #[track_caller]
    pub fn start_again(&self) {
        assert!(self.process().has_exited(), "the server is still running");
        self.admin.follow(self.serve.spawn());
        self.admin.wait_until_ready();
    }

    /// SIGKILL, then [`Self::start_again`].
    #[track_caller]
    pub fn crash_and_restart(&self) {
        self.kill();
        self.start_again();
    }

    pub fn process(&self) -> Arc<Running> {
        self.admin.process()
    }

    /// Makes a tenant that can read and write the folder `name` of the scratch folder. Returns the client of
    /// its own admin, which works in that folder. `flags` are those of `arashi tenant create`.
    #[track_caller]
    pub fn tenant(&self, name: &str, flags: &[&str]) -> Client {
        let folder = self.dir().path(name);
        std::fs::create_dir_all(&folder).expect("the folder is writable");
        self.arashi(["tenant", "create", name, "--allow-write"]).args([&folder]).args(flags).output().succeeds();
        let mut client = self.in_tenant(name).with_role("admin");
        (client.tenant, client.folder) = (None, name.into());
        client
    }
}

impl Deref for Server {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.admin
    }
}
