//! A live process. Tests wait on conditions in what it shows, never for a length of time.

use std::{
    io::{Read, Write},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{Arc, Mutex, mpsc},
    thread::{self, JoinHandle},
};

use rustix::process::{Pid, Signal, kill_process};

use crate::{Answer, Ended, Rows, Status, ended::transcript, http, patience::keep_looking};

/// Killed when dropped.
pub struct Running {
    child: Mutex<Child>,
    stdin: Option<mpsc::Sender<Vec<u8>>>,
    stdout: Capture,
    stderr: Capture,
}

impl Running {
    pub(crate) fn start(mut command: Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        let mut pipe = child.stdin.take().expect("it is piped");
        let (stdin, pieces) = mpsc::channel::<Vec<u8>>();
        // On a thread, so that a process that stops reading fails a wait instead of hanging the test.
        thread::spawn(move || pieces.iter().try_for_each(|piece| pipe.write_all(&piece)));
        let stdout = Capture::new(child.stdout.take().expect("it is piped"));
        let stderr = Capture::new(child.stderr.take().expect("it is piped"));
        Self { child: Mutex::new(child), stdin: Some(stdin), stdout, stderr }
    }

    /// Queues bytes for its standard input.
    pub fn send(&self, input: impl AsRef<[u8]>) {
        // If the process has gone, the next wait says so.
        let _ = self.stdin.as_ref().expect("standard input is open").send(input.as_ref().to_vec());
    }

    pub fn stdout(&self) -> String {
        self.stdout.text()
    }

    pub fn stderr(&self) -> String {
        self.stderr.text()
    }

    /// The whole lines on standard output so far.
    pub fn rows(&self) -> Rows {
        Rows::parse(&self.stdout())
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child.lock().expect("no holder panics"))
    }

    pub fn has_exited(&self) -> bool {
        self.exit_status().is_some()
    }

    /// Waits until `look` finds something. `what` completes "waiting for ...".
    #[track_caller]
    pub fn wait_for<T>(&self, what: &str, mut look: impl FnMut() -> Option<T>) -> T {
        let outcome = keep_looking(|| {
            let gone = self.has_exited() && self.stdout.is_complete() && self.stderr.is_complete();
            Some(look()).filter(|found| found.is_some() || gone)
        });
        match outcome {
            Some(Some(found)) => found,
            Some(None) => panic!("it exited while the test was waiting for {what}{}", self.transcript()),
            None => panic!("gave up waiting for {what}{}", self.transcript()),
        }
    }

    #[track_caller]
    pub fn wait_until(&self, what: &str, mut condition: impl FnMut() -> bool) {
        self.wait_for(what, || condition().then_some(()));
    }

    /// Waits for at least `count` rows on standard output, and returns all that there are.
    #[track_caller]
    pub fn wait_for_rows(&self, count: usize) -> Rows {
        self.wait_until(&format!("{count} rows"), || self.stdout().matches('\n').count() >= count);
        self.rows()
    }

    /// Waits for `text` on standard error.
    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        self.wait_until(&format!("{text:?} in the log"), || self.stderr().contains(text));
    }

    /// Waits until one of a component's counters is at least `count`.
    #[track_caller]
    pub fn wait_for_count(&self, component: &str, counter: &str, count: u64) -> Status {
        let what = format!("`{counter}` of `{component}` to reach {count}");
        self.wait_for_status(&what, |status| status.count(component, counter) >= count)
    }

    /// Needs [`crate::Invocation::listen`], as do the other calls that use HTTP.
    #[track_caller]
    pub fn wait_for_status(&self, what: &str, mut condition: impl FnMut(&Status) -> bool) -> Status {
        self.wait_for(what, || self.try_status().filter(&mut condition))
    }

    #[track_caller]
    pub fn status(&self) -> Status {
        self.wait_for_status("its status", |_| true)
    }

    /// With none, it is not listening yet, or no longer.
    pub fn try_status(&self) -> Option<Status> {
        let answer = http::get(&format!("{}/status", http::url_in(&self.stderr())?)).ok()?;
        (answer.status == 200).then(|| Status(answer.json()))
    }

    /// Such as `http://127.0.0.1:40123`.
    #[track_caller]
    pub fn url(&self) -> String {
        self.wait_for("its address in the log", || http::url_in(&self.stderr()))
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Answer {
        let answer = http::get(&(self.url() + path));
        answer.unwrap_or_else(|error| panic!("GET {path}: {error}{}", self.transcript()))
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: impl AsRef<[u8]>) -> Answer {
        let answer = http::post(&(self.url() + path), body.as_ref());
        answer.unwrap_or_else(|error| panic!("POST {path}: {error}{}", self.transcript()))
    }

    pub fn signal(&self, signal: Signal) {
        // Once a process has been waited for, its id may be another's.
        if !self.has_exited() {
            kill_process(self.pid(), signal).expect("a child can be signalled");
        }
    }

    /// Sends a signal and waits for the exit, with standard input still open.
    #[track_caller]
    pub fn stop(self, signal: Signal) -> Ended {
        self.signal(signal);
        self.wait()
    }

    #[track_caller]
    pub fn kill(self) -> Ended {
        self.stop(Signal::KILL)
    }

    /// Closes standard input and waits for the exit.
    #[track_caller]
    pub fn finish(mut self) -> Ended {
        self.stdin = None;
        self.wait()
    }

    /// Waits for the exit, with standard input still open. No test lets the host panic.
    #[track_caller]
    pub fn wait(self) -> Ended {
        self.ended()
    }

    #[track_caller]
    pub(crate) fn ended(&self) -> Ended {
        let complete = || self.stdout.is_complete() && self.stderr.is_complete();
        let exit = self.wait_for("its exit", || self.exit_status().filter(|_| complete()));
        let ended = Ended { exit, stdout: self.stdout(), stderr: self.stderr() };
        let panicked = ended.stderr.lines().any(|line| line.starts_with("thread '") && line.contains("panicked"));
        assert!(!panicked, "the host panicked{ended}");
        ended
    }

    fn exit_status(&self) -> Option<ExitStatus> {
        self.child.lock().expect("no holder panics").try_wait().expect("a child can be waited for")
    }

    pub(crate) fn transcript(&self) -> String {
        let status = self.try_status().map(|status| format!("--- status\n{}\n", status.0));
        transcript(self.exit_status(), &self.stdout(), &self.stderr()) + &status.unwrap_or_default()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Ok(child) = self.child.get_mut() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

/// All that has come out of a pipe so far.
struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Capture {
    fn new(mut pipe: impl Read + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let shared = Arc::clone(&bytes);
        let reader = thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = pipe.read(&mut buffer) {
                shared.lock().expect("no holder panics").extend_from_slice(&buffer[..length]);
            }
        });
        Self { bytes, reader }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().expect("no holder panics")).into_owned()
    }

    fn is_complete(&self) -> bool {
        self.reader.is_finished()
    }
}
