//! SIGKILL in the middle of the work, which must leave each row in the output exactly once.

use std::{fs, io::Write, thread, time::Duration};

use fastrand::Rng;
use flate2::{Compression, write::GzEncoder};

use crate::*;

const KILLS: usize = 6;

fn table(ids: std::ops::Range<usize>, padding: usize) -> String {
    let padding = "p".repeat(padding);
    ids.map(|id| format!("{id},\"{padding}\n-1,\"\"\"\n")).collect()
}

fn table_spout(path: &str) -> Value {
    json!({"path": path, "format": "csv", "fields": {"id": "int"}})
}

fn kill_soon(running: Running, random: &mut Rng) {
    thread::sleep(Duration::from_micros(random.u64(..20_000)));
    let ended = running.kill();
    assert!(matches!(ended.exit.code(), None | Some(0)), "it failed on its own{ended}");
}

/// Waits for a commit that is likely to hold some of the new input, though not all.
fn wait_for_progress(running: &Running) {
    let has_progress = |status: Status| status.count("out", "executed") > 0 && status.commits() > 2;
    running.wait_until("some rows", || running.try_status().is_some_and(has_progress) || running.has_exited());
}

#[test]
fn a_split_table_reaches_rolled_files_once_at_any_parallelism() {
    const ROWS: usize = 60_000;
    let (dir, mut random, mut taken) = (Scratch::new(), Rng::with_seed(1), Vec::new());
    let sink = json!({"path": "out/n.csv", "format": "csv", "roll-size": "16KiB"});
    let run = dir.run(&topology_of(&table_spout("in.csv"), "file", &sink, true)).durable().listen();
    // As a program downstream would, it takes each file away as soon as it has its name.
    let mut take_away = || {
        for (name, text) in rolled(&dir.path("out")) {
            fs::remove_file(dir.path(format!("out/{name}"))).unwrap();
            taken.push((name, text));
        }
    };
    dir.write("in.csv", "id,text\n");
    for (round, tasks) in (0..KILLS).zip([1, 3, 2, 5, 1, 4]) {
        dir.append("in.csv", table(round * ROWS..(round + 1) * ROWS, 200));
        let running = run.clone().set("tasks", tasks).spawn();
        running.wait_until("a complete file", || !rolled(&dir.path("out")).is_empty());
        kill_soon(running, &mut random);
        take_away();
    }
    run.set("tasks", 2).output().succeeds();
    take_away();
    assert!(taken.is_sorted_by(|a, b| a.0 < b.0), "a name was used twice");
    let ids = taken.iter().flat_map(|(_, text)| text.strip_prefix("id\n").unwrap().lines());
    assert_same_items(ids.map(|id| id.parse().unwrap()), 0..KILLS * ROWS, "the rolled files");
}

#[test]
fn a_compressed_table_reaches_an_array_once_and_in_order() {
    const ROWS: usize = 50_000;
    let (dir, mut random) = (Scratch::new(), Rng::with_seed(2));
    let run =
        dir.run(&to_file(&table_spout("in.csv.gz"), &json!({"path": "out", "format": "json"}))).durable().listen();
    let add_member = |text: &str| {
        let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
        packer.write_all(text.as_bytes()).unwrap();
        dir.append("in.csv.gz", packer.finish().unwrap());
    };
    add_member("id,text\n");
    for round in 0..KILLS {
        add_member(&table(round * ROWS..(round + 1) * ROWS, 10));
        let running = run.spawn();
        wait_for_progress(&running);
        kill_soon(running, &mut random);
    }
    run.output().succeeds();
    let ids = Rows(serde_json::from_str(&dir.read("out")).unwrap()).ints("id");
    assert!(ids == Vec::from_iter(0..(KILLS * ROWS) as i64), "it has {} rows", ids.len());
}

#[test]
fn a_log_that_rotates_between_and_during_runs_is_copied_once() {
    const LINES: usize = 5000;
    let (dir, mut random) = (Scratch::new(), Rng::with_seed(3));
    let yaml = to_file(&json!({"path": "app.log", "follow": true}), &json!({"path": "out", "format": "lines"}));
    let (run, mut rotations) = (dir.run(&yaml).durable().listen(), 0);
    let mut write_and_rotate = |copies: bool| {
        dir.append("app.log", lines(rotations * LINES..(rotations + 1) * LINES));
        rotations += 1;
        let (live, rotated) = (dir.path("app.log"), dir.path(format!("app.log-{rotations:02}")));
        if copies { fs::copy(&live, rotated).map(drop) } else { fs::rename(&live, rotated) }.unwrap();
        dir.write("app.log", "");
    };
    dir.write("app.log", "start\n");
    for _ in 0..KILLS {
        let running = run.spawn();
        running.wait_for_count("out", "executed", 1);
        write_and_rotate(random.bool());
        kill_soon(running, &mut random);
        write_and_rotate(random.bool());
    }
    dir.append("app.log", "end\n");
    let running = run.spawn();
    running.wait_until("the last line", || dir.read("out").ends_with("end\n"));
    running.stop(Signal::TERM).succeeds();
    let expected = format!("start\n{}end\n", lines(0..2 * KILLS * LINES));
    assert_same_items(dir.read("out").lines(), expected.lines(), "the copy");
}
