//! The four kinds of error, and crashes.

use std::{fs, path::Path};

use arashi_tests::*;

use crate::sdk::{ORDER, Sdk, order, table};

pub fn a_failing_tuple_leaves_no_effects(sdk: Sdk) {
    let dir = Scratch::new();
    let failing = ["invalid", "retry", "crash"].map(|end| order("k", &format!("say empty set put timer {end}"), 2, 2));
    // Enough neighbours that they share calls with the failures.
    let padding = order("other", "set", 0, ()).repeat(200);
    let input = padding.clone() + &order("k", "set put", 1, 1) + &failing.concat() + &order("k", "get scan", (), ());
    let ended = sdk.bolt(&dir, "use: it/obey", ORDER).feed(input + &padding).exits(3);
    assert_eq!(table(&ended.rows()), ["k value 1 null", "k scanned 1 1"]);

    let letters = dir.dead_letters();
    assert_eq!((letters.len(), &letters.ints("attempts")[..2]), (3, &[1, 3][..]), "{letters:?}");
    for (reason, expected) in letters.texts("reason").iter().zip(["told to fail", "told to fail", "told to crash"]) {
        assert!(reason.contains(expected), "{reason}");
    }
}

pub fn an_outage_is_waited_out_and_a_fatal_error_halts(sdk: Sdk) {
    let dir = Scratch::new();
    let run = sdk.bolt(&dir, "use: it/obey", ORDER);
    let running = run.clone().listen().spawn();
    running.send(order("k", "say unavailable", 1, 1));
    let status = running.wait_for_status("the outage", |status| status.waiting().contains("told to fail"));
    assert_eq!(status.counts("tested", ["emitted", "dead_letters"]), [0, 0]);
    running.kill();

    let ended = run.feed(order("k", "say fatal", 1, 1)).exits(1);
    let summary = ended.summary();
    assert!(summary["reason"].as_str().unwrap().contains("told to fail"), "{ended}");
    assert_eq!((&summary["outcome"], &*ended.stdout), (&json!("halted"), ""));
}

pub fn a_crash_is_reported_with_its_source_line(sdk: Sdk) {
    let [(file, line)] = &crash_sites(&sdk.folder())[..] else { panic!("just one line should say `told to crash`") };
    let dir = Scratch::new();
    let ended = sdk.bolt(&dir, "use: it/obey", ORDER).feed(order("k", "crash", (), ()) + &order("k", "say", 1, 2));
    let ended = ended.exits(3);
    assert_eq!(table(&ended.rows()), ["k said 1 2"]);
    let reason = &dir.dead_letters().texts("reason")[0];
    let places = [format!("{file}:{line}"), format!("{file}\", line {line}")];
    assert!(places.iter().any(|place| reason.contains(place)), "expected {places:?} in {reason}");
}

fn crash_sites(path: &Path) -> Vec<(String, usize)> {
    let name = path.file_name().unwrap().to_string_lossy().into_owned();
    if path.is_dir() {
        let inside = fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path());
        return inside.filter(|path| !path.is_symlink()).flat_map(|path| crash_sites(&path)).collect();
    }
    let text = fs::read_to_string(path).unwrap_or_default();
    text.lines()
        .zip(1..)
        .filter(|(text, _)| text.contains("told to crash"))
        .map(|(_, line)| (name.clone(), line))
        .collect()
}
