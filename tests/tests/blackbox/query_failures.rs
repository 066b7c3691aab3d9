//! A request that fails, runs long or asks for too much is refused alone.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    thread,
    time::{Duration, Instant},
};

use arashi_tests::*;

/// `risky` echoes its argument, except `boom`. Beside it a stream copies stdin to stdout.
fn troubled(scratch: &Scratch, action: &str, call_time: &str, timeout: &str) -> Invocation {
    let yaml = r#"
name: troubled
plugins: { words: "${plugins}/words", faulty: "${plugins}/faulty", requests: "${fixtures}/requests" }
spouts: { lines: { use: stdin } }
bolts: { out: { use: stdout, inputs: [{ from: lines }] } }
queries:
  risky:
    timeout: ${timeout}
    steps:
      - map:
          use: faulty/misbehave
          fields: [args]
          config: { when: boom, action: "${action}" }
          limits: { memory: 32MiB, call-time: "${call-time}" }
  exclaim:
    timeout: 1m
    steps: [{ map: { use: requests/exclaim, fields: [args] } }]
  give-up:
    steps: [{ each: { use: words/split, fields: [args] } }, { aggregate: { use: requests/give-up } }]
  inflate:
    timeout: 1m
    steps: [{ flat-map: { use: requests/inflate, fields: [args] } }]
  square:
    timeout: 1m
    steps: [{ each: { use: words/split, fields: [args] } }]
"#;
    scratch.run(yaml).set("action", action).set("call-time", call_time).set("timeout", timeout)
}

#[track_caller]
fn assert_refused(answer: &Answer, status: u16, error: &str, says: &str) {
    let body = answer.json();
    assert_eq!((answer.status, body["error"].as_str()), (status, Some(error)), "{answer:?}");
    assert!(body["errorMessage"].as_str().unwrap().contains(says), "expected {says:?} in {answer:?}");
}

#[track_caller]
fn assert_all_else_works(running: &Running) {
    assert_eq!(running.get("/drpc/exclaim/a").json(), json!([["a!!!"]]));
    let rows = running.rows().len();
    running.send("flowing\n");
    running.wait_for_rows(rows + 1);
}

#[test]
fn a_plugin_that_misbehaves_fails_only_its_request() {
    let reasons = [("panic", "panic"), ("spin", "call time"), ("grow", "memory"), ("recurse", "stack"), ("fail", "")];
    for (action, reason) in reasons {
        let scratch = Scratch::new();
        let running = troubled(&scratch, action, "300ms", "1m").listen().spawn();
        for _ in 0..2 {
            let answer = running.get("/drpc/risky/boom");
            assert_refused(&answer, 400, "FAILED_REQUEST", reason);
            assert!(answer.body.contains("risky"), "{answer:?} does not name its step");
            assert_eq!(running.get("/drpc/risky/calm").json(), json!([["calm"]]), "{action}");
        }
        assert_all_else_works(&running);
        running.finish().succeeds();
    }
}

#[test]
fn an_instance_that_leaks_is_replaced_unnoticed() {
    let scratch = Scratch::new();
    let running = troubled(&scratch, "leak", "5s", "1m").listen().spawn();
    // Each leaks 64 KiB of the 32 MiB.
    for _ in 0..600 {
        assert_eq!(running.get("/drpc/risky/boom").json(), json!([["boom"]]));
    }
}

#[test]
fn a_failure_at_the_end_of_a_request_fails_it() {
    let scratch = Scratch::new();
    let running = troubled(&scratch, "fail", "5s", "1m").listen().spawn();
    assert_refused(&running.post("/drpc/give-up", "a b"), 400, "FAILED_REQUEST", "gave up after 2 rows");
}

#[test]
fn a_request_that_runs_too_long_times_out_and_frees_its_turn() {
    let scratch = Scratch::new();
    let running = troubled(&scratch, "spin", "10m", "1s").listen().spawn();
    running.url();
    let time_out = || {
        let start = Instant::now();
        assert_refused(&running.get("/drpc/risky/boom"), 504, "SERVER_TIMEOUT", "`timeout` of 1s");
        assert!(start.elapsed() >= Duration::from_secs(1));
    };
    // As many as may run at once.
    thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(time_out))));
    assert_eq!(running.get("/drpc/risky/calm").json(), json!([["calm"]]));
}

#[test]
fn a_crowd_at_one_query_is_turned_away_and_holds_up_nothing_else() {
    const ADMITTED: usize = 8 + 128;
    const SURPLUS: usize = 14;
    let scratch = Scratch::new();
    let running = troubled(&scratch, "spin", "10m", "10m").listen().spawn();
    running.url();
    let turned_away = AtomicUsize::new(0);
    let request = || {
        let answer = running.get("/drpc/risky/boom");
        if answer.status == 429 {
            assert_refused(&answer, 429, "TOO_MANY_REQUESTS", "try again later");
            turned_away.fetch_add(1, Ordering::Relaxed);
        } else {
            assert_refused(&answer, 503, "SERVER_SHUTDOWN", "stopped");
        }
    };
    thread::scope(|scope| {
        (0..ADMITTED + SURPLUS).for_each(|_| drop(scope.spawn(request)));
        running.wait_until("the surplus to be turned away", || turned_away.load(Ordering::Relaxed) >= SURPLUS);
        assert_all_else_works(&running);
        running.signal(Signal::TERM);
    });
    assert!(turned_away.into_inner() <= ADMITTED + SURPLUS - 8, "those that run are not turned away");
    running.wait().succeeds();
}

#[test]
fn rows_and_answers_are_bounded() {
    let scratch = Scratch::new();
    let running = troubled(&scratch, "fail", "1m", "1m").listen().spawn();
    assert_eq!(running.get("/drpc/inflate/8000").json().as_array().unwrap().len(), 8000);
    assert_refused(&running.get("/drpc/inflate/9000"), 400, "FAILED_REQUEST", "limit of 8 MiB");
    assert_refused(&running.get("/drpc/inflate/40000"), 400, "FAILED_REQUEST", "limit of 32 MiB");
    // Each of half a million words would keep the whole argument.
    assert_refused(&running.post("/drpc/square", "a ".repeat(1 << 19)), 400, "FAILED_REQUEST", "MiB");
    assert_all_else_works(&running);
}

#[test]
fn an_unknown_name_is_refused_with_the_known_ones() {
    let scratch = Scratch::new();
    let troubled = troubled(&scratch, "fail", "5s", "1m");
    let running = troubled.clone().listen().spawn();
    assert_refused(&running.get("/drpc/exclam/a"), 404, "NOT_FOUND", "`exclaim`");
    let refused = troubled.args(["--query", "exclam=a"]).feed("unread\n").exits(2).says(&["`exclam`", "`exclaim`"]);
    assert_eq!(refused.stdout, "");
}

#[test]
fn a_failed_query_keeps_its_line_and_fails_the_run() {
    let scratch = Scratch::new();
    let queries = ["--query", "risky=boom", "--query", "risky=calm"];
    let ended = troubled(&scratch, "panic", "5s", "1m").args(queries).output();
    assert_eq!(ended.exits(1).says(&["the query `risky` failed", "panic"]).stdout, "null\n[[\"calm\"]]\n");
}
