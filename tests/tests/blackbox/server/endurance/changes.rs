//! Upgrades, rebalances, rollbacks and SIGKILL, in a seeded order and under load.
//!
//! A seed fixes the choices but not the machine's timing. Set `ARASHI_SEED` to try another.

use std::{
    collections::BTreeMap,
    env, fs, thread,
    time::{Duration, Instant},
};

use arashi_tests::*;
use fastrand::Rng;

use super::{
    crafted,
    stream::{NAME, Stream},
};

const CHANGES: [Change; 3] = [Change::Upgrade, Change::Rebalance, Change::Rollback];

#[derive(Clone, Copy, Debug)]
enum Change {
    Upgrade,
    Rebalance,
    Rollback,
}

/// A command that has yet to be run, and what it will lead to.
struct Intent {
    command: Invocation,
    release: i64,
    tasks: Vec<(&'static str, usize)>,
}

struct Operator {
    server: Server,
    stream: Stream,
    rng: Rng,
    /// The release in each revision that has run.
    releases: BTreeMap<u64, i64>,
    last_release: i64,
    /// How long the latest change took, which is the span to aim at.
    change_time: Duration,
}

impl Operator {
    fn new() -> Self {
        let seed = env::var("ARASHI_SEED").map_or(1, |seed| seed.parse().expect("ARASHI_SEED is a number"));
        println!("seed {seed}");
        let server = Server::start();
        let stream = Stream::start(&server.tenant("shop", &[]));
        let (rng, releases) = (Rng::with_seed(seed), BTreeMap::from([(1, 0)]));
        let mut operator = Self { server, stream, rng, releases, last_release: 0, change_time: Duration::ZERO };
        // A rollback needs somewhere to go.
        operator.make(Change::Upgrade);
        operator
    }

    fn revision(&self) -> u64 {
        self.stream.status()["revision"].as_u64().expect("a status has a revision")
    }

    fn intend(&mut self, change: Change) -> Intent {
        let current = self.revision();
        let client = &self.stream.client;
        let mut intent = match change {
            Change::Upgrade => {
                self.last_release += 1;
                if self.rng.u32(..3) == 0 {
                    let plugin = fs::read(&self.stream.probes).unwrap();
                    fs::write(&self.stream.probes, crafted::relabelled(&plugin, "again")).unwrap();
                }
                Intent { command: self.stream.deploy(self.last_release), release: self.last_release, tasks: Vec::new() }
            }
            Change::Rebalance => {
                let status = self.stream.status();
                let mut other = |name, most: usize| {
                    let others = (1..=most).filter(|tasks| *tasks as u64 != status.count(name, "tasks"));
                    (name, self.rng.choice(others.collect::<Vec<_>>()).unwrap())
                };
                let tasks = vec![other("numbers", 4), other("bucket", 8), other("count", 8)];
                let counts = tasks.iter().map(|(name, tasks)| format!("{name}={tasks}"));
                let command = client.arashi(["rebalance", NAME]).args(counts);
                let command = command.args([format!("totalling={}", self.rng.usize(1..=8))]);
                Intent { command, release: self.releases[&current], tasks }
            }
            Change::Rollback => {
                let recent = self.releases.iter().rev().filter(|(revision, _)| **revision != current).take(3);
                let (revision, &release) = self.rng.choice(recent.collect::<Vec<_>>()).unwrap();
                let command = client.arashi(["rollback", NAME, "--to", &revision.to_string()]);
                Intent { command, release, tasks: Vec::new() }
            }
        };
        // With so little grace, the old revision is stopped where it stands.
        let grace = if self.rng.u32(..3) == 0 { "1ms" } else { "5s" };
        println!("{change:?} from revision {current} to release {}, with {grace} of grace", intent.release);
        intent.command = intent.command.args(["--grace", grace]);
        intent
    }

    fn make(&mut self, change: Change) {
        let (intent, began) = (self.intend(change), Instant::now());
        intent.command.output().succeeds();
        self.change_time = began.elapsed();
        self.confirm(&intent);
    }

    fn confirm(&mut self, intent: &Intent) {
        self.releases.insert(self.revision(), intent.release);
        self.confirm_flow();
        let status = self.stream.status();
        for (component, tasks) in &intent.tasks {
            assert_eq!(status.count(component, "tasks"), *tasks as u64, "the tasks of `{component}`");
        }
    }

    /// Rows that were committed before a switch may be delivered after it, so the release is waited for.
    fn confirm_flow(&self) {
        self.stream.client.wait_until_it_is(NAME, "active");
        let release = self.releases[&self.revision()];
        self.server.wait_until(&format!("rows of release {release}"), || self.stream.wait_for_more() == release);
    }

    fn crash(&mut self) {
        let revision = self.revision();
        thread::sleep(Duration::from_millis(self.rng.u64(..30)));
        println!("SIGKILL");
        self.server.crash_and_restart();
        self.confirm_flow();
        assert_eq!(self.revision(), revision);
    }

    /// Kills the server at any moment of a change, or else once its switch has begun. Returns whether that cut the
    /// command short.
    fn crash_during(&mut self, change: Change, at_the_switch: bool) -> bool {
        let (before, intent) = (self.revision(), self.intend(change));
        let command = intent.command.spawn();
        if at_the_switch {
            // With no pause between looks, a switch of a few milliseconds is seen. The admin has no request quota.
            let admin = self.server.in_tenant("shop");
            while admin.status(NAME)["status"] == "active" && !command.has_exited() {}
            thread::sleep(Duration::from_micros(100 << self.rng.u32(..10)));
        } else {
            thread::sleep(self.change_time.mul_f64(self.rng.f64()));
        }
        self.server.kill();
        let ended = command.finish();
        assert!(matches!(ended.exit.code(), Some(0 | 1)), "the command was refused{ended}");
        self.server.start_again();
        self.stream.client.wait_until_it_is(NAME, "active");

        let (answered, took_effect) = (ended.exit.success(), self.revision() != before);
        println!("SIGKILL during it; answered: {answered}, took effect: {took_effect}");
        assert!(took_effect || !answered, "a change that was confirmed has been lost{ended}");
        if took_effect {
            self.confirm(&intent)
        } else {
            self.confirm_flow()
        }
        !answered
    }
}

/// Each round has one change of each kind, one more kill at rest, and kills during one kind of change.
fn assert_exact_after(rounds: usize) {
    let mut operator = Operator::new();
    for round in 0..rounds {
        let mut steps = [Some(Change::Upgrade), Some(Change::Rebalance), Some(Change::Rollback), None];
        operator.rng.shuffle(&mut steps);
        for step in steps {
            match step {
                Some(change) => operator.make(change),
                None => operator.crash(),
            }
        }
        let change = CHANGES[round % CHANGES.len()];
        operator.crash_during(change, false);
        assert!((0..20).any(|_| operator.crash_during(change, true)), "no kill came during a switch");
    }
    operator.stream.end_and_check();
    operator.server.stop(Signal::TERM).succeeds();
}

#[test]
fn counts_are_exact_after_changes_and_kills() {
    assert_exact_after(CHANGES.len());
}

#[test]
#[ignore = "takes about a minute"]
fn counts_are_exact_after_twenty_rounds_of_changes_and_kills() {
    assert_exact_after(20);
}
