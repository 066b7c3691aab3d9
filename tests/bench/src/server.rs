//! A server on a new data folder, and its tenants, who use it through the command line.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

use crate::{
    Bench,
    arashi::{Process, Run},
    http::Client,
    repository,
};

const PATIENCE: Duration = Duration::from_secs(600);

pub struct Server {
    pub process: Process,
    admin: Tenant,
}

impl Server {
    pub fn start(bench: &Bench) -> Result<Self> {
        Self::start_as(bench, bench.arashi.server()?)
    }

    /// For one with more flags.
    pub fn start_as(bench: &Bench, serve: Run) -> Result<Self> {
        let (process, url) = serve.serve()?;
        let token = fs::read_to_string(process.data_folder().join("admin.token"))?;
        let admin = Tenant::new(bench, &url, token.trim())?;
        wait_until("the server to be ready", Duration::from_millis(5), || Ok(admin.http.get("/readyz").is_ok()))?;
        Ok(Self { process, admin })
    }

    /// It can read the inputs and write in a folder of its own. Its quotas are the defaults, but for `flags`.
    pub fn tenant(&self, bench: &Bench, name: &str, flags: &[&str]) -> Result<Tenant> {
        self.admin.run([&["tenant", "create", name], flags].concat())?;
        let token = self.admin.run(["token", "create", "bench", "--role", "admin", "--tenant", name])?;
        let tenant = Tenant::new(bench, &self.admin.url, token.trim())?;
        let (inputs, own) = (bench.inputs.folder.to_string_lossy(), tenant.folder.path().to_string_lossy());
        self.admin.run(["tenant", "update", name, "--allow-read", &inputs, "--allow-write", &own])?;
        Ok(tenant)
    }

    pub fn peak_megabytes(&mut self) -> Result<f64> {
        ensure!(!self.process.has_ended()?, "the server has stopped");
        self.process.peak_megabytes()
    }
}

pub struct Tenant {
    binary: PathBuf,
    url: String,
    token: String,
    folder: TempDir,
    pub http: Client,
}

impl Tenant {
    fn new(bench: &Bench, url: &str, token: &str) -> Result<Self> {
        let (binary, http) = (bench.arashi.binary.clone(), Client::new(url).with_token(token));
        Ok(Self { binary, url: url.to_owned(), token: token.to_owned(), folder: bench.arashi.scratch()?, http })
    }

    /// The same tenant, at another node of its cluster.
    pub fn at(self, node: &Server) -> Self {
        let url = node.admin.url.clone();
        Self { http: Client::new(&url).with_token(&self.token), url, ..self }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Runs a command in its folder, and gives its standard output.
    pub fn run(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String> {
        let mut command = Command::new(&self.binary);
        command.args(args).current_dir(&self.folder).env("ARASHI_CONFIG_DIR", self.path("config"));
        command.env("ARASHI_URL", &self.url).env("ARASHI_TOKEN", &self.token).env_remove("ARASHI_TENANT");
        let output = command.output().context("cannot start arashi")?;
        let (args, log) = (Vec::from_iter(command.get_args()), String::from_utf8_lossy(&output.stderr));
        ensure!(output.status.success(), "arashi {args:?} failed ({}):\n{log}", output.status);
        Ok(String::from_utf8(output.stdout)?)
    }

    /// Builds a plugin of the repository, and gives the path of its component.
    pub fn build(&self, plugin: &str) -> Result<PathBuf> {
        Ok(self.run([Path::new("build"), &repository(plugin)])?.trim().into())
    }

    /// Deploys a file of the repository, and gives the server's answer. Each of `sets` is `NAME=VALUE`.
    pub fn deploy(&self, file: &str, sets: &[String], flags: &[&str]) -> Result<Value> {
        let (file, sets) = (repository(file), sets.iter().flat_map(|set| ["--set", set]));
        let args = ["deploy", "--json", &file.to_string_lossy()].map(str::to_owned).into_iter();
        Ok(serde_json::from_str(&self.run(args.chain(sets.chain(flags.iter().copied()).map(str::to_owned)))?)?)
    }

    /// A topology that has halted is an error.
    pub fn status(&self, topology: &str) -> Result<Value> {
        let status = self.http.json(&format!("/v1/topologies/{topology}"))?;
        ensure!(status["status"] != "halted", "`{topology}` has halted: {}", status["reason"]);
        Ok(status)
    }

    pub fn wait_until_finished(&self, topology: &str) -> Result<()> {
        let is_finished = || Ok(self.status(topology)?["status"] == "finished");
        wait_until(&format!("`{topology}` to finish"), Duration::from_millis(10), is_finished)
    }

    pub fn cpu_seconds(&self) -> Result<f64> {
        self.http.json("/v1/tenant")?["usage"]["cpu_seconds"].as_f64().context("the tenant has no CPU meter")
    }
}

pub fn wait_until(what: &str, every: Duration, mut condition: impl FnMut() -> Result<bool>) -> Result<()> {
    let began = Instant::now();
    while !condition()? {
        ensure!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
        thread::sleep(every);
    }
    Ok(())
}
