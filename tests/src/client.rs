//! The holder of one token, who uses a [`crate::Server`] through the command line or plain HTTP.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use serde_json::Value;

use crate::{Answer, Invocation, Rows, Running, Scratch, Status, http};

#[derive(Clone)]
pub struct Client {
    dir: Arc<Scratch>,
    /// Shared by all of a server's clients, so that they follow it through restarts.
    process: Arc<Mutex<Arc<Running>>>,
    /// Its working directory, within the scratch folder.
    pub(crate) folder: PathBuf,
    /// Empty for none.
    pub token: String,
    /// Sent as `--tenant`, or as the header `Arashi-Tenant`.
    pub tenant: Option<String>,
}

impl Client {
    pub(crate) fn new(dir: Arc<Scratch>, process: Running) -> Self {
        let process = Arc::new(Mutex::new(Arc::new(process)));
        Self { dir, process, folder: PathBuf::new(), token: String::new(), tenant: None }
    }

    pub(crate) fn process(&self) -> Arc<Running> {
        Arc::clone(&self.process.lock().expect("no holder panics"))
    }

    pub(crate) fn follow(&self, process: Running) {
        *self.process.lock().expect("no holder panics") = Arc::new(process);
    }

    #[track_caller]
    pub(crate) fn wait_until_ready(&self) {
        let url = self.url() + "/readyz";
        self.wait_until("the server to be ready", || http::get(&url).is_ok_and(|answer| answer.status == 200));
    }

    /// The scratch folder, which the server and all its clients share.
    pub fn dir(&self) -> &Scratch {
        &self.dir
    }

    /// The full path of a file in this client's working directory.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.dir.path(self.folder.join(name))
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        self.dir.write(&self.within(name), content)
    }

    pub fn append(&self, name: &str, content: impl AsRef<[u8]>) {
        self.dir.append(&self.within(name), content);
    }

    pub fn rows(&self, name: &str) -> Rows {
        self.dir.rows(&self.within(name))
    }

    fn within(&self, name: &str) -> String {
        self.folder.join(name).to_string_lossy().into_owned()
    }

    #[track_caller]
    pub fn url(&self) -> String {
        self.process().url()
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { token: token.to_owned(), ..self.clone() }
    }

    pub fn in_tenant(&self, name: &str) -> Self {
        Self { tenant: Some(name.to_owned()), ..self.clone() }
    }

    /// Makes a token with this role in the same tenant, and returns its holder.
    #[track_caller]
    pub fn with_role(&self, role: &str) -> Self {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let name = format!("{role}-{}", MADE.fetch_add(1, Ordering::Relaxed));
        self.with_token(self.ok(["token", "create", &name, "--role", role]).trim())
    }

    /// A command with this server, token and tenant in its environment.
    pub fn arashi(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Invocation {
        self.connect(self.dir.arashi(args))
    }

    fn connect(&self, invocation: Invocation) -> Invocation {
        let invocation = invocation.in_folder(self.path("")).env("ARASHI_URL", self.url());
        invocation.env("ARASHI_TOKEN", &self.token).env("ARASHI_TENANT", self.tenant.as_deref().unwrap_or_default())
    }

    /// Runs a command that must succeed, and returns its standard output.
    #[track_caller]
    pub fn ok(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
        self.arashi(args).output().succeeds().stdout
    }

    /// As [`Self::ok`], with `--json`.
    #[track_caller]
    pub fn json(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Value {
        self.arashi(args).args(["--json"]).output().succeeds().json()
    }

    /// `arashi deploy FILE`, with `${plugins}` and `${fixtures}` set as [`Scratch::on_file`] sets them.
    pub fn deploy_file(&self, file: impl AsRef<Path>) -> Invocation {
        self.connect(self.dir.on_file("deploy", self.path(file)))
    }

    /// As [`Self::deploy_file`], after saving `yaml` as `topology.yaml`.
    pub fn deploy(&self, yaml: &str) -> Invocation {
        self.deploy_file(self.write("topology.yaml", yaml))
    }

    /// What `arashi status TOPOLOGY --json` prints. It is fetched over HTTP, which is cheaper to repeat.
    #[track_caller]
    pub fn status(&self, topology: &str) -> Status {
        let answer = self.get(&format!("/v1/topologies/{topology}"));
        assert_eq!(answer.status, 200, "{}", answer.body);
        Status(answer.json())
    }

    /// Any request. `path` starts with a slash.
    #[track_caller]
    pub fn request(&self, method: &str, path: &str, body: impl AsRef<[u8]>) -> Answer {
        let answer = self.send(&self.url(), method, path, body.as_ref(), http::PATIENCE);
        answer.unwrap_or_else(|error| panic!("{method} {path}: {error}{}", self.process().transcript()))
    }

    /// With none, the server is down, or has been silent for a few seconds.
    pub fn try_request(&self, method: &str, path: &str, body: impl AsRef<[u8]>) -> Option<Answer> {
        let process = Some(self.process()).filter(|process| !process.has_exited())?;
        self.send(&http::url_in(&process.stderr())?, method, path, body.as_ref(), Duration::from_secs(5)).ok()
    }

    fn send(
        &self,
        url: &str,
        method: &str,
        path: &str,
        body: &[u8],
        patience: Duration,
    ) -> Result<Answer, ureq::Error> {
        let mut headers = vec![("content-type", "application/json".to_owned())];
        headers.extend((!self.token.is_empty()).then(|| ("authorization", format!("Bearer {}", self.token))));
        headers.extend(self.tenant.clone().map(|tenant| ("arashi-tenant", tenant)));
        http::request(method, &format!("{url}{path}"), &headers, body, patience)
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Answer {
        self.request("GET", path, "")
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: impl AsRef<[u8]>) -> Answer {
        self.request("POST", path, body)
    }

    /// Waits until `look` finds something, and fails at once if the server exits.
    #[track_caller]
    pub fn wait_for<T>(&self, what: &str, look: impl FnMut() -> Option<T>) -> T {
        self.process().wait_for(what, look)
    }

    #[track_caller]
    pub fn wait_until(&self, what: &str, condition: impl FnMut() -> bool) {
        self.process().wait_until(what, condition);
    }

    #[track_caller]
    pub fn wait_for_status(&self, topology: &str, what: &str, mut condition: impl FnMut(&Status) -> bool) -> Status {
        let look = || Some(self.get(&format!("/v1/topologies/{topology}"))).filter(|answer| answer.status == 200);
        self.wait_for(what, || look().map(|answer| Status(answer.json())).filter(&mut condition))
    }

    /// Waits until a topology is `active`, `finished`, `halted` and so on.
    #[track_caller]
    pub fn wait_until_it_is(&self, topology: &str, status: &str) -> Status {
        self.wait_for_status(topology, &format!("{topology} to be {status}"), |now| now["status"] == status)
    }

    /// Waits until a query gives this answer, such as `[[24]]`.
    #[track_caller]
    pub fn wait_for_answer(&self, query: &str, args: &str, answer: &str) {
        let what = format!("`{query}` to answer {answer} for {args:?}");
        self.wait_until(&what, || self.post(&format!("/drpc/{query}"), args).body.trim() == answer);
    }
}
