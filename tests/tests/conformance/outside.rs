//! Logs, metrics, randomness, HTTP and folders.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicBool, Ordering},
    time::SystemTime,
};

use arashi_tests::*;

use crate::{
    sdk::{Sdk, table, through},
    service::{Reply, Service, reply},
};

pub fn logs_and_metrics_reach_the_host(sdk: Sdk) {
    let dir = Scratch::new();
    let ended = sdk.bolt(&dir, "use: it/talk", "").args(["--log", "debug"]).feed("storm\nsun\n").succeeds();
    for (level, said) in ["debug", "info", "warn", "error"].map(|it| (it, it)).into_iter().chain([("info", "printed")])
    {
        let lines: Vec<_> = ended.stderr.lines().filter(|line| line.ends_with(&format!(": {said} storm"))).collect();
        let is_marked =
            |line: &str| line.rsplit_once(&format!("{said} storm")).unwrap().0.to_lowercase().contains(level);
        assert!(lines.len() == 1 && lines[0].contains("tested") && is_marked(lines[0]), "{said}{ended}");
    }
    let summary = ended.summary();
    let metrics = &summary.component("tested")["metrics"];
    let histogram = &metrics["lengths"]["histogram"];
    let readings =
        [&metrics["lines"]["counter"], &metrics["last_length"]["gauge"], &histogram["count"], &histogram["sum"]];
    assert_eq!(readings.map(Value::as_f64), [2.0, 3.0, 2.0, 8.0].map(Some), "{metrics}");
}

pub fn instances_roll_different_dice(sdk: Sdk) {
    let dir = Scratch::new();
    let body = through("use: it/dice, parallelism: 3", "").replace("{ from: in }", "{ from: in, grouping: all }");
    let (run, before) = (sdk.run(&dir, &body), SystemTime::now());
    let rows = Rows([(); 2].into_iter().flat_map(|()| run.feed("a\nb\n").succeeds().rows().0).collect());
    assert_eq!(BTreeSet::from_iter(rows.texts("roll")).len(), 12, "{rows:?}");
    for now in rows.texts("now") {
        // Some clocks give whole milliseconds.
        let now = humantime::parse_rfc3339(&now).unwrap() + std::time::Duration::from_millis(1);
        assert!(before <= now && now.duration_since(SystemTime::now()).map_or(true, |ahead| ahead.as_millis() < 1));
    }
}

pub fn requests_go_only_to_granted_hosts(sdk: Sdk) {
    let service = Service::start(|request| match &*request.path {
        "/slow" => Reply::Never,
        "/missing" => reply(404, ""),
        _ => {
            let answer = format!("X-Answer: {} {}\r\n", request.method, request.headers["x-token"]);
            Reply::With(201, answer, request.body.to_uppercase())
        }
    });
    let (dir, stranger) = (Scratch::new(), Service::start(|_| reply(200, "")));
    let fetch = |config: &str, requests: &[(&str, String, &str)]| {
        let keys = format!(r#"use: it/fetch, config: {{ token: "${{secret:token}}", {config} }}"#);
        let body = "max-attempts: 2\n".to_owned() + &through(&keys, "method: text, url: text, body: text");
        let run = sdk.run_granting(&dir, &format!("hosts: '{}'", service.address), &body);
        let rows = requests.iter().map(|(method, url, body)| json!({ "method": method, "url": url, "body": body }));
        run.env("ARASHI_SECRET_TOKEN", "sesame").feed(lines(rows)).exits(3)
    };
    let requests =
        [("PUT", service.url("/a?b=c"), "é🌩"), ("GET", stranger.url("/"), ""), ("GET", service.url("/missing"), "")];
    assert_eq!(table(&fetch("", &requests).rows()), ["201 PUT sesame É🌩", "404 null "]);
    assert_eq!((service.paths(), stranger.paths()), (vec!["/a?b=c".to_owned(), "/missing".to_owned()], vec![]));

    // A refusal is invalid, and a timeout is tried again.
    fetch("timeout-ms: 50", &[("GET", service.url("/slow"), "")]);
    assert_eq!(dir.dead_letters().ints("attempts"), [1, 2]);
}

pub fn a_sink_numbers_its_tuples_and_outlasts_an_outage(sdk: Sdk) {
    let is_down = AtomicBool::new(true);
    let service = Service::start(move |_| reply(if is_down.swap(false, Ordering::Relaxed) { 503 } else { 200 }, ""));
    let body = format!(
        "spouts: {{ in: {{ use: stdin }} }}
bolts: {{ out: {{ use: it/post, config: {{ url: '{}' }}, inputs: {{ from: in }} }} }}",
        service.url("/")
    );
    let dir = Scratch::new();
    sdk.run_granting(&dir, &format!("hosts: '{}'", service.address), &body).feed("a\n\nc\nd\n").exits(3);
    let bodies: Vec<_> = service.requests().into_iter().map(|request| request.body).collect();
    let accepted = bodies[1..].concat();
    assert!(accepted.starts_with(&bodies[0]), "{bodies:?}");
    let (series, _) = accepted.split_once("/0 a").unwrap();
    assert_eq!(accepted, format!("{series}/0 a\n{series}/2 c\n{series}/3 d\n"));
    assert!(dir.dead_letters().texts("reason").concat().contains("the line is empty"));
}

pub fn granted_folders_are_read(sdk: Sdk) {
    let dir = Scratch::new();
    let large = "🌩".repeat(1 << 19);
    dir.write("tables/inner/large.txt", &large);
    dir.write("tables/empty.txt", "");
    dir.write("private.txt", "private");
    let run = sdk.run_granting(&dir, "folders: { /data: tables }", &through("use: it/read", ""));
    let ended = run.feed("/data/inner/large.txt\n/data/absent\n/data/../private.txt\n/private.txt\n/data/empty.txt\n");
    if sdk == Sdk::Js {
        // Its engine has no files, so it has no such export.
        ended.exits(2).says(&["read"]);
        return;
    }
    assert!(ended.exits(3).rows().texts("text") == [large, String::new()]);
    assert_eq!(dir.dead_letters().ints("attempts"), [1; 3]);
}
