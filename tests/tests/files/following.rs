//! `follow: true`, on the faults that other log readers have had.

use std::{fs, io::Write};

use crate::*;

fn follow(dir: &Scratch) -> Invocation {
    let yaml = to_file(&json!({"path": "app.log", "follow": true}), &json!({"path": "out", "format": "lines"}));
    dir.run(&yaml).durable().listen().dead_letters()
}

#[track_caller]
fn wait_for_output(dir: &Scratch, running: &Running, expected: &str) {
    running.wait_until("the last line", || dir.read("out").len() >= expected.len());
    assert!(dir.read("out") == expected, "the output differs");
}

#[test]
fn a_file_that_is_rotated_or_replaced_while_it_is_down_loses_nothing_in_silence() {
    let dir = Scratch::new();
    dir.write("app.log", lines(0..5000));
    let running = follow(&dir).spawn();
    wait_for_output(&dir, &running, &lines(0..5000));
    running.stop(Signal::TERM).succeeds();

    dir.append("app.log", lines(5000..10_000));
    fs::rename(dir.path("app.log"), dir.path("app.log.1")).unwrap();
    dir.write("app.log", lines(10_000..10_100));
    let running = follow(&dir).spawn();
    wait_for_output(&dir, &running, &lines(0..10_100));
    running.stop(Signal::TERM).succeeds();

    fs::remove_file(dir.path("app.log")).unwrap();
    dir.write("app.log", lines(10_100..10_110));
    let running = follow(&dir).spawn();
    wait_for_output(&dir, &running, &lines(0..10_110));
    running.stop(Signal::TERM).succeeds().says(&["app.log was truncated, replaced or deleted after 600 bytes"]);
}

#[test]
fn a_last_line_is_given_at_the_end_of_input_and_waits_for_its_newline_when_following() {
    let dir = Scratch::new();
    dir.write("app.log", "a\nb");
    dir.run(&to_file(&json!({"path": "app.log"}), &json!({"path": "once", "format": "lines"}))).output().succeeds();
    assert_eq!(dir.read("once"), "a\nb\n");

    let running = follow(&dir).spawn();
    wait_for_output(&dir, &running, "a\n");
    running.kill();
    let running = follow(&dir).spawn();
    running.status();
    dir.append("app.log", "c\n");
    wait_for_output(&dir, &running, "a\nbc\n");
}

#[test]
fn a_huge_line_is_reported_once_in_flat_memory() {
    let dir = Scratch::new();
    let (mut file, megabyte) = (fs::File::create(dir.write("app.log", "")).unwrap(), vec![b'x'; 1_000_000]);
    file.write_all(b"first\n").unwrap();
    (0..200).for_each(|_| file.write_all(&megabyte).unwrap());
    file.write_all(b"\nlast\n").unwrap();
    let mut expected = "first\nlast\n".to_owned();
    for reports in [1, 0] {
        let running = follow(&dir).spawn();
        for _ in 0..3 {
            dir.append("app.log", "more\n");
            expected += "more\n";
            wait_for_output(&dir, &running, &expected);
        }
        let status = fs::read_to_string(format!("/proc/{}/status", running.pid().as_raw_nonzero())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).unwrap();
        assert!(peak.trim().parse::<u64>().unwrap() < 100_000, "it took {peak} kB");
        let ended = running.stop(Signal::TERM);
        let is_report = |line: &&str| line.contains("app.log, line 2") && line.contains("longer than the limit");
        assert_eq!(ended.stderr.lines().filter(is_report).count(), reports, "{ended}");
    }
}

#[test]
fn a_quiet_sink_rolls_on_time() {
    let dir = Scratch::new();
    let sink = json!({"path": "out/n.csv", "format": "csv", "roll-every": "100ms"});
    let running = dir.run(&to_file(&json!({"path": "app.log", "follow": true}), &sink)).spawn();
    running.wait_for_log("has no file yet");
    for count in 1..=2 {
        dir.append("app.log", lines([count]));
        running.wait_until("a complete file", || rolled(&dir.path("out")).len() == count);
    }
    let file = |number| (format!("n-0000000{number}.csv"), format!("line\n{number}\n"));
    assert_eq!(rolled(&dir.path("out")), [file(1), file(2)]);
}
