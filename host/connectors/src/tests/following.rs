use std::{
    path::PathBuf,
    time::{Duration, Instant, SystemTime},
};

use tempfile::TempDir;

use super::{resuming::gzip, *};

/// A folder with `app.log` in it, and a spout that follows a pattern there.
struct Logs {
    folder: TempDir,
    pattern: &'static str,
    reading: Option<Reading>,
    positions: Positions,
    lines: Vec<String>,
    written: usize,
    is_in_order: bool,
}

impl Logs {
    fn new(pattern: &'static str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("app.log"), "").unwrap();
        Self {
            folder,
            pattern,
            reading: None,
            positions: Positions::new(),
            lines: Vec::new(),
            written: 0,
            is_in_order: true,
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&mut self, count: usize) {
        let lines = (self.written..self.written + count).map(|number| format!("line {number}\n"));
        append(&self.path("app.log"), lines.collect::<String>());
        self.written += count;
        // The order of rotated files is that of their times, which a file system may round.
        let time = SystemTime::UNIX_EPOCH + Duration::from_secs(self.written as u64);
        fs::File::open(self.path("app.log")).unwrap().set_modified(time).unwrap();
    }

    async fn poll(&mut self, max_rows: usize) {
        if self.reading.is_none() {
            let reading = Reading::file(&self.path(self.pattern), json!({"follow": true}), &self.positions).await;
            self.reading = Some(reading.unwrap());
        }
        let reading = self.reading.as_mut().unwrap();
        if let Resume::After(pause) = reading.poll(max_rows).await.unwrap() {
            tokio::time::sleep(pause).await;
        }
        assert_eq!(reading.rejects, []);
        self.lines.extend(reading.rows.drain(..).map(|row| row["line"].as_str().unwrap().to_owned()));
        self.positions.clone_from(&reading.positions);
    }

    async fn read_to(&mut self, last: &str) {
        let started = Instant::now();
        while !self.lines.iter().any(|line| line == last) {
            assert!(started.elapsed() < Duration::from_secs(30), "`{last}` never came, after {:?}", self.lines.last());
            self.poll(1000).await;
        }
    }

    async fn assert_has_all(&mut self, context: &str) {
        self.write(1);
        self.read_to(&format!("line {}", self.written - 1)).await;
        let started = Instant::now();
        while self.lines.len() < self.written && started.elapsed() < Duration::from_secs(30) {
            self.poll(1000).await;
        }
        if !self.is_in_order {
            self.lines.sort_by_key(|line| line["line ".len()..].parse::<usize>().unwrap());
        }
        let wrong = self.lines.iter().enumerate().find(|(number, line)| **line != format!("line {number}"));
        assert_eq!((wrong, self.lines.len()), (None, self.written), "{context}");
    }

    /// As logrotate does, keeping four.
    async fn rotate(&mut self, copies: bool, compresses: bool, is_watched: bool) {
        let (live, first) = (self.path("app.log"), self.path("app.log.1"));
        let suffix = if compresses { ".gz" } else { "" };
        for number in (1..4).rev() {
            let name = |number| self.path(&format!("app.log.{number}{suffix}"));
            fs::rename(name(number), name(number + 1)).ok();
        }
        let modified = fs::metadata(&live).unwrap().modified().unwrap();
        let keep_time = |path| fs::File::open(path).unwrap().set_modified(modified).unwrap();
        if copies { fs::copy(&live, &first).map(drop) } else { fs::rename(&live, &first) }.unwrap();
        keep_time(first.clone());
        self.glance(is_watched).await;
        fs::write(&live, "").unwrap();
        if compresses {
            fs::write(self.path("app.log.1.gz"), gzip(fs::read(&first).unwrap())).unwrap();
            keep_time(self.path("app.log.1.gz"));
            self.glance(is_watched).await;
            fs::remove_file(first).unwrap();
        }
    }

    async fn glance(&mut self, is_watched: bool) {
        for _ in 0..if is_watched { 3 } else { 0 } {
            self.poll(50).await;
        }
    }
}

#[tokio::test]
async fn every_line_comes_once_through_any_rotation() {
    let follow = async |seed: u64| {
        let (mut logs, mut random) =
            (Logs::new(["app.log", "app.log*"][seed as usize % 2]), fastrand::Rng::with_seed(seed));
        let (copies, compresses) = (seed & 2 == 0, seed & 4 == 0);
        // Nothing in a file shows that it was copied and truncated before its first line was read.
        logs.is_in_order = !copies;
        logs.poll(1).await;
        for round in 0..5 {
            for _ in 0..random.usize(1..4) {
                logs.write([1, 20, 900][random.usize(..3)]);
                logs.glance(random.bool()).await;
                logs.reading.take_if(|_| random.bool());
                logs.rotate(copies, compresses, random.bool()).await;
            }
            logs.assert_has_all(&format!("seed {seed}, round {round}")).await;
        }
        assert!(logs.positions.len() <= 7, "{:?}", logs.positions.keys());
    };
    futures_util::future::join_all((0..32).map(follow)).await;
}

#[tokio::test]
async fn logs_that_were_rotated_before_the_first_run_are_not_input() {
    let mut logs = Logs::new("app.log");
    fs::write(logs.path("app.log.1.gz"), gzip("history\n")).unwrap();
    logs.assert_has_all("at first").await;
    logs.reading = None;
    logs.rotate(false, true, false).await;
    logs.assert_has_all("after a rotation").await;
}

#[tokio::test]
async fn a_log_that_was_made_and_rotated_between_runs_is_input() {
    let mut logs = Logs::new("*.log");
    logs.assert_has_all("at first").await;
    logs.reading = None;
    fs::write(logs.path("other.log.1"), "made meanwhile\n").unwrap();
    logs.read_to("made meanwhile").await;
}

#[tokio::test]
async fn a_link_is_followed_through_the_rotations_of_what_it_leads_to() {
    let mut logs = Logs::new("links/current");
    fs::create_dir(logs.path("links")).unwrap();
    std::os::unix::fs::symlink("../app.log", logs.path("links/current")).unwrap();
    logs.assert_has_all("at first").await;
    logs.reading = None;
    for _ in 0..2 {
        logs.write(3);
        logs.rotate(false, false, false).await;
    }
    logs.assert_has_all("after two rotations").await;
}

#[tokio::test]
async fn only_the_latest_of_some_dated_logs_waits_for_its_last_newline() {
    let mut logs = Logs::new("daily.log.*");
    for (name, text) in [("daily.log.2024-02-29", "old"), ("daily.log.2024-03-01", "new\nhal")] {
        fs::write(logs.path(name), text).unwrap();
        fs::File::open(logs.path(name)).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
    logs.read_to("new").await;
    logs.glance(true).await;
    append(&logs.path("daily.log.2024-03-01"), "f a line\n");
    logs.read_to("half a line").await;
    assert_eq!(logs.lines, ["old", "new", "half a line"]);
}

#[tokio::test]
async fn a_file_is_read_to_its_end_under_any_name_or_none() {
    for new_name in [Some("saved"), None] {
        let mut logs = Logs::new("app.log");
        logs.assert_has_all("at first").await;
        logs.write(10);
        match new_name {
            Some(name) => fs::rename(logs.path("app.log"), logs.path(name)).map(|()| logs.reading = None).unwrap(),
            None => fs::remove_file(logs.path("app.log")).unwrap(),
        }
        fs::write(logs.path("app.log"), "").unwrap();
        logs.assert_has_all(&format!("{new_name:?}")).await;
    }
}

#[tokio::test]
async fn a_truncated_file_is_read_from_its_start_and_a_rotated_one_needs_no_last_newline() {
    let mut logs = Logs::new("app.log");
    for (text, last) in [("one\nhalf", "one"), ("two, and longer\nthree", "two, and longer")] {
        fs::write(logs.path("app.log"), text).unwrap();
        logs.read_to(last).await;
    }
    fs::File::open(logs.path("app.log")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    logs.rotate(false, false, false).await;
    logs.read_to("three").await;
    assert_eq!(logs.lines, ["one", "two, and longer", "three"]);
}

#[tokio::test]
async fn files_that_come_and_go_leave_no_positions() {
    let mut logs = Logs::new("in/*.txt");
    logs.poll(1).await;
    fs::create_dir(logs.path("in")).unwrap();
    let names: Vec<_> = (0..100).map(|number| format!("in/{number}.txt")).collect();
    for name in &names {
        let text = format!("{name}\n").into_bytes();
        fs::write(logs.path("new"), if name.contains('7') { gzip(text) } else { text }).unwrap();
        fs::rename(logs.path("new"), logs.path(name)).unwrap();
    }
    for name in &names {
        logs.read_to(name).await;
    }
    for name in &names {
        fs::File::open(logs.path(name)).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        fs::remove_file(logs.path(name)).unwrap();
    }
    let started = Instant::now();
    while !logs.positions.is_empty() {
        assert!(started.elapsed() < Duration::from_secs(30), "{:?}", logs.positions.keys());
        logs.poll(10).await;
    }
    assert_eq!(logs.lines.len(), names.len());
}
