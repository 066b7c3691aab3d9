//! SIGKILL at seeded moments, with another parallelism at each restart.
//!
//! A seed fixes the choices but not the machine's timing. Set `ARASHI_SEED` to try another.

use std::{
    env, fs, thread,
    time::{Duration, Instant},
};

use arashi_tests::*;
use fastrand::Rng;

const SHORT_KILLS: usize = 8;

/// Starts one topology again and again, and keeps all that it prints.
struct Killer {
    run: Invocation,
    rng: Rng,
    tasks: usize,
    /// How long the latest start took, which is the span to aim at for start-up and recovery.
    start_up: Duration,
    printed: Vec<Value>,
}

impl Killer {
    fn new(run: Invocation) -> Self {
        let seed = env::var("ARASHI_SEED").map_or(1, |seed| seed.parse().expect("ARASHI_SEED is a number"));
        println!("seed {seed}");
        let (run, rng) = (run.durable().listen(), Rng::with_seed(seed));
        Self { run, rng, tasks: 1, start_up: Duration::from_millis(50), printed: Vec::new() }
    }

    fn start(&mut self) -> Running {
        self.tasks = self.rng.choice((1..=16).filter(|tasks| *tasks != self.tasks).collect::<Vec<_>>()).unwrap();
        self.run.clone().set("tasks", self.tasks).spawn()
    }

    /// Kills it at some moment within `span`. Returns whether it was still running then.
    fn kill_within(&mut self, running: Running, span: Duration) -> bool {
        thread::sleep(span.mul_f64(self.rng.f64()));
        let ended = running.kill();
        assert!(matches!(ended.exit.code(), None | Some(0)), "it failed on its own{ended}");
        self.printed.extend(ended.rows().0);
        ended.exit.code().is_none()
    }

    fn kill_while_starting(&mut self) {
        let running = self.start();
        self.kill_within(running, self.start_up);
    }

    /// Waits for `moment` in the status. Returns the process unless it reached its end first.
    fn start_until(&mut self, mut moment: impl FnMut(&Status) -> bool) -> Option<Running> {
        let (began, running) = (Instant::now(), self.start());
        running.url();
        self.start_up = began.elapsed().min(Duration::from_secs(1));
        let mut reached = false;
        running.wait_until("the moment to kill it", || {
            reached = running.try_status().is_some_and(|status| moment(&status));
            reached || running.has_exited()
        });
        if reached {
            return Some(running);
        }
        self.printed.extend(running.wait().succeeds().rows().0);
        None
    }

    /// A kill counts if its run had committed new input, and the next run still finds input to read.
    fn kill_mid_stream(&mut self, kills: usize, mut add_input: impl FnMut()) {
        let (mut counted, mut killed_after_commit) = (0, false);
        add_input();
        for _ in 0..kills * 10 {
            if self.rng.u32(..3) == 0 {
                self.kill_while_starting();
            }
            let mut commits_when_reading = None;
            let running = self.start_until(|status| {
                if status.count("lines", "emitted") > 0 {
                    commits_when_reading.get_or_insert(status.commits());
                }
                // The first commit after that may have been under way already.
                commits_when_reading.is_some_and(|commits| status.commits() >= commits + 2)
            });
            counted += usize::from(killed_after_commit && commits_when_reading.is_some());
            killed_after_commit = running.is_some_and(|running| self.kill_within(running, Duration::from_millis(30)));
            if counted == kills {
                return;
            }
            if !killed_after_commit {
                add_input();
            }
        }
        panic!("only {counted} of {kills} kills came between a commit and the end of the input");
    }

    /// Returns how many of the kills came before the run's own end.
    fn kill_while_finishing(&mut self, kills: usize) -> usize {
        let mut kill = || {
            let running = self.start_until(|status| status.count("count", "emitted") > 0);
            running.is_some_and(|running| self.kill_within(running, Duration::from_millis(10)))
        };
        (0..kills).take_while(|_| kill()).count()
    }

    fn finish(mut self) -> Rows {
        let rows = self.start().finish().succeeds().rows();
        Rows([self.printed, rows.0].concat())
    }
}

/// With commits close together, a run need not read much before it can be killed.
fn word_count(dir: &Scratch, guarantee: &str) -> Invocation {
    let yaml = fs::read_to_string(topology("word-count")).unwrap() + "commit-interval: 10ms\n";
    dir.run(&yaml).set("input", "input.txt").set("guarantee", guarantee)
}

/// The counts that come out after so many kills, and those that should.
fn count_through_kills(guarantee: &str, kills: usize) -> (Counts, Counts) {
    const BLOCKS_AT_ONCE: usize = 40;
    let dir = Scratch::new();
    let (block, mut blocks) = (prose(2, 10_000), 0);
    let mut killer = Killer::new(word_count(&dir, guarantee));
    killer.kill_mid_stream(kills, || {
        dir.append("input.txt", block.repeat(BLOCKS_AT_ONCE));
        blocks += BLOCKS_AT_ONCE;
    });
    killer.kill_while_finishing(3);

    // A run that reached the end of the input before more was added printed the totals so far.
    let mut counted = Counts::new();
    for (word, count) in killer.finish().pairs("word", "count") {
        counted.entry(word).and_modify(|highest| *highest = count.max(*highest)).or_insert(count);
    }
    (counted, count_words(&block).into_iter().map(|(word, count)| (word, count * blocks as i64)).collect())
}

fn assert_exact_after(kills: usize) {
    let (counted, expected) = count_through_kills("exactly-once", kills);
    assert_same_items(counted, expected, "counts");
}

fn assert_never_too_low_after(kills: usize) {
    let (counted, expected) = count_through_kills("at-least-once", kills);
    assert_same_items(counted.keys(), expected.keys(), "words");
    for (word, count) in expected {
        assert!(counted[&word] >= count, "{word} was counted {} times of {count}", counted[&word]);
    }
}

#[test]
fn exactly_once_counts_are_exact_after_kills() {
    assert_exact_after(SHORT_KILLS);
}

#[test]
#[ignore = "takes minutes"]
fn exactly_once_counts_are_exact_after_a_hundred_kills() {
    assert_exact_after(100);
}

#[test]
fn at_least_once_counts_are_never_too_low_after_kills() {
    assert_never_too_low_after(SHORT_KILLS);
}

#[test]
#[ignore = "takes minutes"]
fn at_least_once_counts_are_never_too_low_after_a_hundred_kills() {
    assert_never_too_low_after(100);
}

#[test]
fn a_kill_during_the_first_start_leaves_a_usable_folder() {
    let dir = Scratch::new();
    dir.write("input.txt", "to be or not to be\n");
    let mut killer = Killer::new(word_count(&dir, "exactly-once"));
    killer.start_until(|_| false);
    for round in 0..20 {
        fs::remove_dir_all(dir.path("data")).unwrap();
        killer.printed.clear();
        killer.kill_while_starting();
        killer.start_until(|_| false);
        let counted = Counts::from_iter(Rows(killer.printed.clone()).pairs("word", "count"));
        assert_eq!(counted, count_words("to be or not to be"), "round {round}");
    }
}

#[test]
fn the_file_sink_holds_each_row_exactly_once_after_kills() {
    let yaml = r#"
name: copy
guarantee: exactly-once
commit-interval: 10ms
queue-size: 16KiB
plugins: { probes: "${fixtures}/probes" }
spouts:
  lines: { use: file, config: { path: input.txt } }
bolts:
  slow: { use: probes/dawdle, parallelism: "${tasks}", config: { micros: 5 }, inputs: [{ from: lines }] }
  out: { use: file, config: { path: output.txt, format: lines }, inputs: [{ from: slow }] }
"#;
    let dir = Scratch::new();
    let mut written = 0;
    let mut killer = Killer::new(dir.run(yaml));
    killer.kill_mid_stream(SHORT_KILLS, || {
        dir.append("input.txt", lines(written..written + 200_000));
        written += 200_000;
    });
    killer.finish();
    assert_same_items(dir.read("output.txt").lines(), dir.read("input.txt").lines(), "rows");
}

#[test]
fn finish_resumes_after_kills_and_gives_each_total_once() {
    let yaml = r#"
name: totals
guarantee: exactly-once
commit-interval: 10ms
queue-size: 16KiB
plugins: { words: "${plugins}/words", probes: "${fixtures}/probes" }
spouts:
  lines: { use: file, config: { path: input.txt } }
bolts:
  split: { use: words/split, inputs: [{ from: lines, fields: [line] }] }
  count:
    use: words/count
    parallelism: ${tasks}
    config: { emit: totals }
    inputs: [{ from: split, grouping: fields, by: [word] }]
  slow: { use: probes/dawdle, config: { micros: 20 }, inputs: [{ from: count, fields: [word] }] }
  out: { use: file, config: { path: output.txt, format: lines }, inputs: [{ from: slow }] }
"#;
    let dir = Scratch::new();
    dir.write("input.txt", lines(0..30_000));
    let mut killer = Killer::new(dir.run(yaml));
    let mut kills = 0;
    // Each of these kills waits for the file to grow, so the next run takes up a `finish` that is part done.
    while kills < 4 {
        let length = dir.read("output.txt").len();
        let Some(running) = killer.start_until(|_| dir.read("output.txt").len() > length) else { break };
        kills += usize::from(killer.kill_within(running, Duration::from_millis(30)));
    }
    assert!(kills + killer.kill_while_finishing(2) > 0, "no kill came during `finish`");
    killer.finish();
    assert_same_items(dir.read("output.txt").lines(), dir.read("input.txt").lines(), "words");
}
