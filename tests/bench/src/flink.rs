//! The peer: `FlinkWordCount.java`, on the jars that Apache publishes for PyFlink.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use crate::{counts::Counts, inputs::Text, repository, tool};

const VERSION: &str = "2.3.0";
const JDK: &str = "a JDK, version 17 or 21 (Debian: `apt install default-jdk-headless`)";

pub struct Flink {
    home: PathBuf,
}

impl Flink {
    pub fn prepare(folder: &Path) -> Result<Self> {
        let flink = Self { home: folder.join(format!("flink-{VERSION}")) };
        let (jars, classes) = (flink.home.join("lib"), flink.home.join("classes"));
        if !jars.exists() {
            fetch(folder, &jars)?;
        }
        let mut javac = Command::new("javac");
        javac.arg("-proc:none").arg("-cp").arg(jars.join("*")).arg("-d").arg(classes);
        tool::run(javac.arg(repository("tests/bench/FlinkWordCount.java")), JDK)?;
        Ok(flink)
    }

    /// Counts the words in `halves`, which holds `text` as two files. The time is the job's own, in
    /// seconds: it leaves out the start of the JVM and of the cluster.
    pub fn count(&self, job: &str, halves: &Path, text: &Text) -> Result<f64> {
        let checkpoints = tempfile::tempdir_in(&self.home)?;
        let mut java = Command::new("java");
        java.current_dir(&self.home).arg(format!("-Djava.io.tmpdir={}", checkpoints.path().display()));
        java.args(["--add-opens", "java.base/java.util=ALL-UNNAMED", "--add-opens", "java.base/java.lang=ALL-UNNAMED"]);
        let output = tool::run(java.args(["-cp", "classes:lib/*", "FlinkWordCount", job]).arg(halves), JDK)?;

        let total = |line: &str| {
            let total = line.split_once(' ').and_then(|(word, count)| Some((word.to_owned(), count.parse().ok()?)));
            total.with_context(|| format!("Flink printed `{line}`, which is not a total"))
        };
        let totals = str::from_utf8(&output.stdout)?.lines().map(total);
        Counts::from_totals(totals)?.check(&text.counts, "Flink")?;
        let log = String::from_utf8_lossy(&output.stderr);
        let millis = log.lines().rev().find_map(|line| line.strip_suffix(" ms")?.parse::<f64>().ok());
        Ok(millis.with_context(|| format!("Flink did not print its run time:\n{log}"))? / 1e3)
    }
}

fn fetch(folder: &Path, jars: &Path) -> Result<()> {
    eprintln!("fetching Flink {VERSION}");
    let download = tempfile::tempdir_in(folder)?;
    let mut pip = Command::new("pip3");
    pip.args(["download", "--no-deps", "--only-binary=:all:", &format!("apache-flink-libraries=={VERSION}")]);
    tool::run(pip.current_dir(&download), "pip, which fetches Flink's jars (Debian: `apt install python3-pip`)")?;
    let mut unzip = Command::new("unzip");
    unzip.args(["-q", "*.whl", "pyflink/lib/*"]);
    tool::run(unzip.current_dir(&download), "unzip (Debian: `apt install unzip`)")?;
    jars.parent().map_or(Ok(()), fs::create_dir_all)?;
    Ok(fs::rename(download.path().join("pyflink/lib"), jars)?)
}
