//! Peers that run on the JVM. `java/Turns.java` is the other side of the conversation.

use std::{
    cell::RefCell,
    fs::{self, File},
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Child, ChildStdin, ChildStdout, Command, Stdio},
};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::{arashi::resident_high_water_mark, counts::Counts, inputs::Text, repository, tool};

const JDK: &str = "a JDK, version 17 or 21 (Debian: `apt install default-jdk-headless`)";
const OPTIONS: [&str; 4] = [
    "-Xmx1g",
    "-XX:+UseParallelGC",
    "--add-opens=java.base/java.util=ALL-UNNAMED",
    "--add-opens=java.base/java.lang=ALL-UNNAMED",
];

const MAX_WARM_UPS: usize = 6;
/// A pass that takes this much of the best time so far shows that the JIT has little left to give.
const SETTLED: f64 = 0.93;

/// Repeats a pass, which gives its time or latency, until it has stopped getting faster.
pub fn warm_up(pass: impl Fn() -> Result<f64>) -> Result<()> {
    let mut best = pass()?;
    for _ in 1..MAX_WARM_UPS {
        match pass()? {
            seconds if seconds < best * SETTLED => best = seconds,
            _ => break,
        }
    }
    Ok(())
}

/// A peer's jars in `lib`, and our programs for it in `classes`.
pub struct Peer {
    name: &'static str,
    home: PathBuf,
}

impl Peer {
    /// Compiles the sources in the folder of `tests/bench` that has its name.
    pub fn compile(name: &'static str, home: PathBuf) -> Result<Self> {
        let mut javac = Command::new("javac");
        javac.current_dir(&home).args(["-proc:none", "-cp", "lib/*", "-d", "classes"]);
        for folder in ["java", &name.to_lowercase()] {
            for entry in fs::read_dir(repository("tests/bench").join(folder))? {
                javac.args(Some(entry?.path()).filter(|path| path.extension().is_some_and(|it| it == "java")));
            }
        }
        tool::run(&mut javac, JDK)?;
        Ok(Self { name, home })
    }

    pub fn start(&self, class: &str) -> Result<Jvm> {
        self.start_with(class, &[])
    }

    /// With more options for the JVM, such as a larger heap.
    pub fn start_with(&self, class: &str, options: &[&str]) -> Result<Jvm> {
        self.launch(class, options, &[])
    }

    /// `options` are the JVM's, and `arguments` the program's.
    pub fn launch(&self, class: &str, options: &[&str], arguments: &[&str]) -> Result<Jvm> {
        let scratch = tempfile::tempdir_in(&self.home)?;
        let mut java = Command::new("java");
        java.current_dir(&scratch).args(OPTIONS).args(options);
        java.arg(format!("-Djava.io.tmpdir={}", scratch.path().display()));
        java.arg(format!("-Dlog4j2.configurationFile={}", repository("tests/bench/java/log4j2.properties").display()));
        java.args(["-cp", "../classes:../lib/*", class]).args(arguments);
        java.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(File::create(scratch.path().join("log"))?);
        let mut child = java.spawn().with_context(|| format!("cannot run `java`; install {JDK}"))?;
        let pipes = child.stdin.take().zip(child.stdout.take().map(BufReader::new)).expect("both are piped");
        Ok(Jvm { name: self.name, child, pipes: RefCell::new(pipes), scratch })
    }
}

/// Between its turns it is stopped, so that its idle threads take nothing from another contestant.
pub struct Jvm {
    name: &'static str,
    child: Child,
    pipes: RefCell<(ChildStdin, BufReader<ChildStdout>)>,
    scratch: TempDir,
}

/// A word count that was right.
pub struct Counted {
    /// From its first line to its last total.
    pub seconds: f64,
    /// From the start of the JVM to the same moment.
    pub age_seconds: f64,
}

impl Jvm {
    pub fn ask(&self, order: &[&str]) -> Result<Vec<String>> {
        let (orders, answers) = &mut *self.pipes.borrow_mut();
        kill_process(Pid::from_child(&self.child), Signal::CONT)?;
        let mut answer = Vec::new();
        if writeln!(orders, "{}", order.join("\t")).is_ok() {
            for line in answers.lines() {
                match line? {
                    line if line.is_empty() => {
                        kill_process(Pid::from_child(&self.child), Signal::STOP)?;
                        return Ok(answer);
                    }
                    line => answer.push(line),
                }
            }
        }
        bail!("{} failed:\n{answer:#?}\n{}", self.name, fs::read_to_string(self.scratch.path().join("log"))?)
    }

    pub fn ask_for_numbers(&self, order: &[&str]) -> Result<Vec<f64>> {
        self.ask(order)?.iter().map(|line| self.number(line)).collect()
    }

    /// Has it count `text`, which lies at `path`. That is the last word of the order.
    pub fn count(&self, order: &[&str], path: &Path, text: &Text) -> Result<Counted> {
        let answer = self.ask(&[order, &[&path.to_string_lossy()]].concat())?;
        let [seconds, age, totals @ ..] = &answer[..] else { bail!("{} gave no times: {answer:?}", self.name) };
        let total = |line: &String| {
            let total = line.split_once(' ').and_then(|(word, count)| Some((word.to_owned(), count.parse().ok()?)));
            total.with_context(|| format!("{} printed `{line}`, which is not a total", self.name))
        };
        Counts::from_totals(totals.iter().map(total))?.check(&text.counts, self.name)?;
        Ok(Counted { seconds: self.number(seconds)?, age_seconds: self.number(age)? })
    }

    /// Since it started.
    pub fn peak_megabytes(&self) -> Result<f64> {
        let bytes = resident_high_water_mark(self.child.id());
        Ok(bytes.context("peak memory is read from /proc, so it needs Linux")? as f64 / 1e6)
    }

    fn number(&self, line: &str) -> Result<f64> {
        line.parse().with_context(|| format!("{} printed `{line}`, which is not a number", self.name))
    }
}

impl Drop for Jvm {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}
