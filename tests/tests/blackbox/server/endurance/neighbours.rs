//! Two tenants on one server. Whatever a test has the rogue do, the honest one must not be the worse for it.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use arashi_tests::*;

use super::stream::{NAME, Stream};

const HONEST_MIB: u64 = 32;
/// What the server may take beyond its tenants' quotas: its code, threads and buffers, and the allocator's slack.
const BASE_MIB: u64 = 100;

pub struct Neighbours {
    pub server: Server,
    pub rogue: Client,
    pub honest: Stream,
    rogue_mib: u64,
    watcher: Watcher,
}

impl Neighbours {
    /// `rogue_mib` is the highest memory quota that the rogue will have.
    pub fn on(server: Server, rogue_mib: u64) -> Self {
        let rogue = server.tenant("rogue", &["--memory", &format!("{rogue_mib}MiB")]);
        let honest = Stream::start(&server.tenant("honest", &["--memory", &format!("{HONEST_MIB}MiB")]));
        let watcher = Watcher::start(honest.client.clone());
        Self { server, rogue, honest, rogue_mib, watcher }
    }

    pub fn set_quota(&self, flag: &str, value: &str) {
        self.server.ok(["tenant", "update", "rogue", flag, value]);
    }

    /// One of the rogue's meters, such as `cpu_seconds`.
    pub fn usage(&self, meter: &str) -> Value {
        self.rogue.get("/v1/tenant").json()["usage"][meter].clone()
    }

    /// Waits until the rogue has used this much more CPU.
    pub fn wait_for_cpu(&self, seconds: f64) {
        let used = || self.usage("cpu_seconds").as_f64().expect("CPU is metered");
        let before = used();
        self.server.wait_until("the rogue to use CPU", || used() >= before + seconds);
    }

    /// The honest stream goes on, and the server's memory has never been over its bound.
    #[track_caller]
    pub fn assert_unharmed(&self, by: &str) {
        self.honest.wait_for_more();
        let (peak, bound) = (peak_mib(&self.server), self.rogue_mib + HONEST_MIB + BASE_MIB);
        println!("{by}: the server's peak is {peak} MiB");
        assert!(peak <= bound, "with {by}, the server has taken {peak} MiB, and its bound is {bound}");
    }

    /// The honest tenant deploys once more and gets exact results, and the server can still be stopped.
    pub fn end(self) {
        self.assert_unharmed("all that went before");
        self.honest.end_and_check();
        drop(self.watcher);
        let ended = self.server.stop(Signal::TERM);
        assert!(ended.exit.code().is_some(), "the server did not end by itself{ended}");
    }
}

/// Asks for the honest stream's status again and again. Dropping it checks that all the answers were good.
struct Watcher {
    is_over: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Watcher {
    fn start(honest: Client) -> Self {
        let is_over = Arc::new(AtomicBool::new(false));
        let should_end = Arc::clone(&is_over);
        let thread = thread::spawn(move || {
            while !should_end.load(Relaxed) {
                let status = honest.status(NAME);
                assert!(!status.waiting().contains("quota"), "the honest tenant is held up: {}", status.0);
                thread::sleep(Duration::from_millis(50));
            }
        });
        Self { is_over, thread: Some(thread) }
    }
}

impl Drop for Watcher {
    /// Waits even in a failing test, because the thread's client keeps the server alive.
    fn drop(&mut self) {
        self.is_over.store(true, Relaxed);
        let was_answered = self.thread.take().is_some_and(|thread| thread.join().is_ok());
        assert!(was_answered || thread::panicking(), "the honest tenant's status was not always good");
    }
}

fn proc_file(server: &Server, name: &str) -> String {
    fs::read_to_string(format!("/proc/{}/{name}", server.process().pid().as_raw_nonzero())).expect("this is Linux")
}

/// The kernel's high-water mark of resident memory, which misses no spike.
pub fn peak_mib(server: &Server) -> u64 {
    let status = proc_file(server, "status");
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    kibibytes.expect("the server is running").trim().parse::<u64>().unwrap() / 1024
}

/// The CPU time of the server and of its children that have ended. Unlike a clock, it ignores the machine's load.
pub fn cpu_time(server: &Server) -> Duration {
    let stat = proc_file(server, "stat");
    let times = stat.rsplit_once(") ").expect("its name is in brackets").1.split(' ').skip(11).take(4);
    Duration::from_millis(times.map(|ticks| ticks.parse::<u64>().unwrap() * 10).sum())
}
