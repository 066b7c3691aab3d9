//! A PostgreSQL cluster in a temporary folder.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Child, ChildStdout, Command, Stdio},
};

use rustix::process::Signal;
use tempfile::TempDir;

use super::{Certificates, Service, free_port};

/// Takes plain and TLS connections. The superuser `postgres` needs no password; the plain user `arashi` does, and
/// owns the database `arashi`.
pub struct Postgres {
    service: Service,
    folder: TempDir,
    pub port: u16,
    /// Good for `127.0.0.1` alone.
    pub certificates: Certificates,
}

impl Postgres {
    pub const PASSWORD: &str = "correct-horse-battery";

    /// With no `fsync`, which only a crash of the machine would show.
    #[track_caller]
    pub fn start() -> Self {
        Self::start_with(&["fsync=off"])
    }

    /// Each setting is `name=value`.
    #[track_caller]
    pub fn start_with(settings: &[&str]) -> Self {
        let folder = TempDir::with_prefix("arashi-postgres-").expect("a temporary folder can be made");
        let (path, port) = (folder.path(), free_port());
        let certificates = Certificates::write(path, &["127.0.0.1"]);
        let rules = "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n";
        fs::write(path.join("hba.conf"), rules).expect("the folder is writable");
        let initdb = ["--pgdata=data", "--username=postgres", "--encoding=UTF8", "--no-locale", "--no-sync"];
        Service::new(path, program("initdb"), initdb).unprivileged().run();
        let own = [
            format!("port={port}"),
            format!("hba_file={}", path.join("hba.conf").display()),
            format!("ssl_cert_file={}", certificates.certificate.display()),
            format!("ssl_key_file={}", certificates.key.display()),
        ];
        let fixed = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "ssl=on", "timezone=UTC"];
        let settings = own.iter().map(String::as_str).chain(fixed).chain(settings.iter().copied());
        let args = ["-D", "data"].into_iter().chain(settings.flat_map(|setting| ["-c", setting]));
        let service = Service::new(path, program("postgres"), args).unprivileged().ended_by_quit();
        let postgres = Self { service, folder, port, certificates };
        postgres.start_again();
        let user = format!("CREATE USER arashi PASSWORD '{}'; CREATE DATABASE arashi OWNER arashi;", Self::PASSWORD);
        run(postgres.psql_as("postgres", "postgres"), &user);
        postgres
    }

    /// Without the password, which is [`Self::PASSWORD`].
    pub fn url(&self) -> String {
        format!("postgres://arashi@127.0.0.1:{}/arashi", self.port)
    }

    /// Runs statements as `arashi`. Returns a line for each row, with `|` between its values.
    #[track_caller]
    pub fn sql(&self, statements: &str) -> String {
        run(self.psql(), statements)
    }

    /// As [`Self::sql`], by the superuser.
    #[track_caller]
    pub fn admin_sql(&self, statements: &str) -> String {
        run(self.psql_as("postgres", "arashi"), statements)
    }

    #[track_caller]
    pub fn count(&self, table: &str) -> u64 {
        self.sql(&format!("SELECT count(*) FROM {table}")).parse().expect("a count is a number")
    }

    /// A connection that stays open, to hold a transaction or a lock.
    pub fn session(&self) -> Session {
        let mut child = self.psql().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("`psql` starts");
        Session { output: BufReader::new(child.stdout.take().expect("it is piped")), child }
    }

    /// `psql`, logged in as `arashi`.
    pub fn psql(&self) -> Command {
        self.psql_as("arashi", "arashi")
    }

    /// A fast shutdown, which rolls back open transactions.
    #[track_caller]
    pub fn stop(&self) {
        self.service.stop(Signal::INT);
    }

    /// Ends every process at once, so that the next start has to recover.
    #[track_caller]
    pub fn crash(&self) {
        self.service.stop(Signal::QUIT);
    }

    /// On the same port and data.
    #[track_caller]
    pub fn start_again(&self) {
        let answers = || self.psql_as("postgres", "postgres").arg("--command=SELECT").output();
        self.service.start(|| answers().is_ok_and(|output| output.status.success()));
    }

    #[track_caller]
    pub fn restart(&self) {
        self.stop();
        self.start_again();
    }

    pub fn service(&self) -> &Service {
        &self.service
    }

    fn psql_as(&self, user: &str, database: &str) -> Command {
        let mut psql = Command::new(program("psql"));
        // The developer's own variables and files could point it at another server.
        psql.env_clear().env("HOME", self.folder.path()).env("PGPASSWORD", Self::PASSWORD);
        psql.args(["--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1"]);
        let port = self.port;
        psql.arg(format!(
            "host=127.0.0.1 port={port} user={user} dbname={database} sslmode=disable client_encoding=UTF8"
        ));
        psql
    }
}

/// Disconnects when dropped.
pub struct Session {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Session {
    /// Waits until the statements have run.
    #[track_caller]
    pub fn sql(&mut self, statements: &str) {
        writeln!(self.child.stdin.as_ref().expect("it is piped"), "{statements};\n\\echo done").expect("it is open");
        let is_done = (&mut self.output).lines().map_while(Result::ok).any(|line| line == "done");
        assert!(is_done, "`{statements}` failed");
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

#[track_caller]
fn run(mut psql: Command, statements: &str) -> String {
    psql.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = psql.spawn().expect("`psql` starts");
    let _ = child.stdin.take().expect("it is piped").write_all(statements.as_bytes());
    let output = child.wait_with_output().expect("a child can be waited for");
    assert!(output.status.success(), "`{statements}` failed: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned()
}

/// Debian keeps each version's programs in a folder of its own, off the `PATH`.
#[track_caller]
fn program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten().map(|version| version.path());
    let number = |version: &Path| version.file_name()?.to_str()?.parse::<u32>().ok();
    let newest = versions.filter(|version| version.join("bin/postgres").exists()).max_by_key(|version| number(version));
    newest.expect("PostgreSQL is not installed; run `tests/services/fetch postgres`").join("bin").join(name)
}
