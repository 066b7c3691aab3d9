//! A server's process, which never outlives its test.

use std::{
    collections::BTreeSet,
    ffi::{OsStr, OsString},
    fs,
    net::{Ipv4Addr, TcpListener},
    os::unix::{fs::chown, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{LazyLock, Mutex, mpsc},
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, geteuid, kill_process, kill_process_group};

const DEADLINE: Duration = Duration::from_secs(240);
const NOBODY: u32 = 65534;

/// A loopback port that is free, and stays so while its server is down: it lies below those that
/// the kernel hands out.
pub fn free_port() -> u16 {
    static GIVEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    let mut given = GIVEN.lock().expect("no holder panics");
    let mut ports = std::iter::repeat_with(|| fastrand::u16(12_000..32_000)).take(1000);
    ports
        .find(|&port| given.insert(port) && TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
        .expect("a free port")
}

/// Ended when dropped, and by the kernel if the test itself is killed.
pub struct Service {
    folder: PathBuf,
    command: Vec<OsString>,
    is_unprivileged: bool,
    last_signal: (Signal, &'static str),
    child: Mutex<Option<Child>>,
}

impl Service {
    /// It will run in `folder`, and write its output to `service.log` there.
    pub fn new(folder: &Path, program: impl AsRef<OsStr>, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        let args = args.into_iter().map(|arg| arg.as_ref().to_owned());
        Self {
            folder: folder.to_owned(),
            command: [program.as_ref().to_owned()].into_iter().chain(args).collect(),
            is_unprivileged: false,
            last_signal: (Signal::KILL, "KILL"),
            child: Mutex::new(None),
        }
    }

    /// For a server that refuses root: under root it runs as `nobody`, who is given the folder and its files.
    pub(super) fn unprivileged(mut self) -> Self {
        self.is_unprivileged = geteuid().is_root();
        if self.is_unprivileged {
            let files = fs::read_dir(&self.folder).expect("the folder is there").flatten().map(|file| file.path());
            for path in files.chain([self.folder.clone()]) {
                chown(path, Some(NOBODY), Some(NOBODY)).expect("root can give files away");
            }
        }
        self
    }

    /// For a server that leaves shared memory behind when it is killed.
    pub(super) fn ended_by_quit(mut self) -> Self {
        self.last_signal = (Signal::QUIT, "QUIT");
        self
    }

    /// Starts it, or starts it again, and waits until it is ready.
    #[track_caller]
    pub fn start(&self, mut is_ready: impl FnMut() -> bool) {
        self.spawn();
        self.wait_until("start", || {
            assert!(self.is_running(), "{:?} exited:\n{}", self.command, self.log());
            is_ready()
        });
    }

    /// Runs a program that prepares a server, to its end.
    #[track_caller]
    pub fn run(self) {
        self.spawn();
        self.wait_until("end", || !self.is_running());
        let exit = self.with_child(|child| child.wait().expect("a child can be waited for"));
        assert!(exit.is_some_and(|exit| exit.success()), "{:?} failed:\n{}", self.command, self.log());
    }

    /// Signals it, and waits for its exit.
    #[track_caller]
    pub fn stop(&self, signal: Signal) {
        self.signal(signal);
        self.wait_until("stop", || !self.is_running());
    }

    /// `Signal::STOP` makes it hang, and `Signal::CONT` lets it go on.
    pub fn signal(&self, signal: Signal) {
        // Once a process has been waited for, its id may be another's.
        if self.is_running() {
            self.with_child(|child| kill_process(Pid::from_child(child), signal).expect("a child can be signalled"));
        }
    }

    pub fn is_running(&self) -> bool {
        self.with_child(|child| child.try_wait().is_ok_and(|exit| exit.is_none())).unwrap_or(false)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.join("service.log")).unwrap_or_default()).into_owned()
    }

    #[track_caller]
    fn spawn(&self) {
        assert!(!self.is_running(), "{:?} is still running", self.command);
        let log = fs::File::options().create(true).append(true).open(self.folder.join("service.log"));
        let log = log.expect("the folder is writable");
        let mut command = Command::new("setpriv");
        if self.is_unprivileged {
            command.args([format!("--reuid={NOBODY}"), format!("--regid={NOBODY}"), "--clear-groups".to_owned()]);
        }
        command.args(["--pdeathsig", self.last_signal.1, "--"]).args(&self.command).current_dir(&self.folder);
        command
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(log.try_clone().expect("a file can be shared"))
            .stderr(log);
        *self.child.lock().expect("no holder panics") = Some(spawn_from_lasting_thread(command));
    }

    fn with_child<T>(&self, act: impl FnOnce(&mut Child) -> T) -> Option<T> {
        self.child.lock().expect("no holder panics").as_mut().map(act)
    }

    #[track_caller]
    fn wait_until(&self, what: &str, mut condition: impl FnMut() -> bool) {
        let start = Instant::now();
        while !condition() {
            assert!(start.elapsed() < DEADLINE, "{:?} did not {what}:\n{}", self.command, self.log());
            thread::sleep((start.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_millis(200)));
        }
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        if self.is_running() {
            let signal = self.last_signal.0;
            self.with_child(|child| {
                let group = Pid::from_child(child);
                let _ = (kill_process_group(group, signal), kill_process_group(group, Signal::CONT), child.wait());
            });
        }
    }
}

/// The kernel signals a child when the *thread* that started it ends, and a test's threads come and go.
fn spawn_from_lasting_thread(command: Command) -> Child {
    type Request = (Command, mpsc::Sender<std::io::Result<Child>>);
    static SPAWNER: LazyLock<mpsc::Sender<Request>> = LazyLock::new(|| {
        let (spawner, requests) = mpsc::channel::<Request>();
        thread::spawn(move || requests.iter().for_each(|(mut command, reply)| drop(reply.send(command.spawn()))));
        spawner
    });
    let (reply, spawned) = mpsc::channel();
    SPAWNER.send((command, reply)).expect("the thread never ends");
    spawned.recv().expect("it answers").expect("`setpriv` starts; it is in Debian's util-linux")
}
