//! A Redis server in a temporary folder.

use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;
use tempfile::TempDir;

use super::{Certificates, Service, free_port};

/// Needs [`Self::PASSWORD`], and keeps its data through a restart.
pub struct Redis {
    service: Service,
    _folder: TempDir,
    pub port: u16,
    pub tls_port: u16,
    /// Good for `127.0.0.1` alone.
    pub certificates: Certificates,
}

impl Redis {
    pub const PASSWORD: &str = "correct-horse-battery";

    #[track_caller]
    pub fn start() -> Self {
        let is_installed = Command::new("redis-server").arg("--version").output().is_ok();
        assert!(is_installed, "Redis is not installed; run `tests/services/fetch redis`");
        let folder = TempDir::with_prefix("arashi-redis-").expect("a temporary folder can be made");
        let (port, tls_port, certificates) =
            (free_port(), free_port(), Certificates::write(folder.path(), &["127.0.0.1"]));
        let args = format!(
            "--bind 127.0.0.1 --port {port} --requirepass {} --appendonly yes --tls-port {tls_port} \
             --tls-cert-file server.pem --tls-key-file server.key --tls-auth-clients no",
            Self::PASSWORD
        );
        let service = Service::new(folder.path(), "redis-server", args.split(' '));
        let redis = Self { service, _folder: folder, port, tls_port, certificates };
        redis.start_again();
        redis
    }

    /// Without the password.
    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// Runs one command, and returns its reply as JSON.
    #[track_caller]
    pub fn command(&self, words: &[&str]) -> Value {
        let reply = self.reply(words);
        serde_json::from_str(&reply).unwrap_or_else(|_| panic!("{words:?} was answered with {reply:?}"))
    }

    #[track_caller]
    pub fn stop(&self) {
        self.service.stop(Signal::TERM);
    }

    /// On the same ports and data.
    #[track_caller]
    pub fn start_again(&self) {
        self.service.start(|| self.reply(&["DBSIZE"]).trim().parse::<u64>().is_ok());
    }

    pub fn service(&self) -> &Service {
        &self.service
    }

    fn reply(&self, words: &[&str]) -> String {
        let mut cli = Command::new("redis-cli");
        cli.env("REDISCLI_AUTH", Self::PASSWORD).args(["-h", "127.0.0.1", "-p", &self.port.to_string(), "--json"]);
        String::from_utf8_lossy(&cli.args(words).output().expect("`redis-cli` starts").stdout).into_owned()
    }
}
