//! Under `arashi run --listen`.

use std::{
    io::Read,
    sync::{
        Mutex,
        atomic::{AtomicI64, Ordering::SeqCst},
    },
    thread,
};

use arashi_tests::*;

use super::{NUMBERS, Reply, assert_answer, keyed, try_post};
use crate::numbered;

fn start(run: Invocation) -> Running {
    let running = run.listen().spawn();
    running.wait_until("the spout to open", || running.post("/spouts/in", "").status == 200);
    running
}

fn post(running: &Running, headers: &str, body: &str) -> Reply {
    try_post(&(running.url() + "/spouts/in"), headers, body).unwrap()
}

#[test]
fn it_takes_one_record_or_many_in_any_format() {
    for (format, one, many) in [
        ("jsonl", "{\n  \"n\": 1\n}", "\u{FEFF}{\"n\":2}\r\n\r\n{\"n\":3}"),
        ("json", r#"{"n":1}"#, r#"[{"n":2},{"n":3}]"#),
        ("csv", "n\n1", "m;N\r\nx;2\r\ny;3\r\n"),
    ] {
        let dir = Scratch::new();
        let running = start(dir.run(NUMBERS).set("format", format));
        assert_eq!([one, many].map(|body| running.post("/spouts/in", body).json()["accepted"].clone()), [1, 2]);
        running.stop(Signal::TERM).succeeds();
        assert_eq!(dir.rows("out.jsonl").ints("n"), [1, 2, 3], "{format}");
    }
}

#[test]
fn bad_records_are_named_and_dead_lettered_and_their_neighbours_go_on() {
    let dir = Scratch::new();
    let running = start(dir.run(NUMBERS).dead_letters());
    let body = numbered(0..100).replace(":10}", ":null}").replace("{\"n\":20}", "{}").replace(":30}", ":\"thirty\"}");
    let receipt = running.post("/spouts/in", body).json();
    assert_eq!([&receipt["accepted"], &receipt["rejected"]], [97, 3]);
    let errors = Rows(receipt["errors"].as_array().unwrap().clone());
    assert!(
        errors.ints("line") == [11, 21, 31] && errors.texts("reason").iter().all(|it| it.contains("`n`")),
        "{receipt}"
    );
    let places: Vec<_> = dir.dead_letters().iter().map(|letter| letter["origin"]["place"].clone()).collect();
    assert_eq!(places, [11, 21, 31].map(|line| format!("request {}, line {line}", receipt["request"])));

    // Each is longer than the streak that halts a topology.
    assert_answer(&running.post("/spouts/in", "{}\n".repeat(500)), 422, "nothing was taken");
    assert_answer(&running.post("/spouts/in", numbered(0..1) + &"{}\n".repeat(1001)), 422, "nothing was taken");
    assert_answer(&running.post("/spouts/in", "{}\n".repeat(500) + &numbered(100..101)), 200, "\"rejected\":500");
    running.stop(Signal::TERM).exits(3);
    assert_eq!((dir.rows("out.jsonl").len(), dir.dead_letters().len()), (98, 503));
}

#[test]
fn what_it_cannot_take_is_refused_with_the_reason() {
    let dir = Scratch::new();
    dir.run(NUMBERS).output().exits(2).says(&["`in` takes requests; add `--listen"]);
    assert!(dir.on_yaml("validate", NUMBERS).output().succeeds().stdout.contains("unless it has an Idempotency-Key"));
    let running = start(dir.run(NUMBERS).set("size", "1KiB"));
    let (one, large) = (numbered(0..1), numbered(0..200));
    let chunked = |body: &str| format!("{:x}\r\n{body}\r\n0\r\n\r\n", body.len());
    for (headers, body, status, says) in [
        ("Origin: http://elsewhere.example\r\n", &one, 403, "other sites"),
        ("Host: elsewhere.example\r\n", &one, 403, "Host header"),
        ("Content-Encoding: gzip\r\n", &one, 415, "Content-Encoding"),
        (&keyed("k".repeat(256)), &one, 400, "1 to 255 bytes"),
        ("", &large, 413, "`max-body-size`"),
        ("Transfer-Encoding: chunked\r\n", &chunked(&large), 413, "`max-body-size`"),
        ("Transfer-Encoding: chunked\r\n", &chunked(&numbered(7..8)), 200, "\"accepted\":1"),
    ] {
        assert_answer(&post(&running, headers, body).answer, status, says);
    }
    assert_answer(&running.post("/spouts/out", one), 404, "the topology has `in`");
    running.stop(Signal::TERM).succeeds();
    assert_eq!(dir.rows("out.jsonl").ints("n"), [7]);
}

#[test]
fn an_answer_means_committed_and_its_key_outlasts_a_kill() {
    for guarantee in ["exactly-once", "at-least-once"] {
        let dir = Scratch::new();
        let run = dir.run(NUMBERS).set("guarantee", guarantee).durable();
        let running = start(run.clone());
        let first = post(&running, &keyed("a"), &numbered(0..3)).answer.json();
        running.kill();
        let running = start(run);
        let again = post(&running, &keyed("a"), &numbered(0..3)).answer.json();
        assert_eq!([&first["duplicate"], &again["duplicate"]], [false, true]);
        assert_eq!([&again["request"], &again["accepted"]], [&first["request"], &json!(3)]);
        assert_answer(&post(&running, &keyed("a"), &numbered(3..4)).answer, 422, "another body");
        running.stop(Signal::TERM).succeeds();
        assert_eq!(dir.rows("out.jsonl").ints("n"), [0, 1, 2], "{guarantee}");
    }
}

#[test]
fn senders_that_repeat_each_other_through_kills_leave_each_record_once() {
    let dir = Scratch::new();
    let run = dir.run(NUMBERS).durable();
    let mut running = start(run.clone());
    let (url, answered, requests) = (Mutex::new(running.url()), AtomicI64::new(0), 150);
    thread::scope(|scope| {
        let send = |request: i64| {
            let url = url.lock().unwrap().clone() + "/spouts/in";
            let reply = try_post(&url, &keyed(request), &numbered(request * 10..(request + 1) * 10));
            assert!(reply.as_ref().is_none_or(|it| [200, 429, 503, 504].contains(&it.answer.status)));
            reply.is_some_and(|reply| reply.answer.status == 200)
        };
        // Two of them send the even requests, and two the odd.
        for sender in 0..4 {
            let answered = &answered;
            scope.spawn(move || {
                for request in (sender % 2..requests).step_by(2) {
                    assert!((0..100_000).any(|_| send(request)), "request {request} was never taken");
                    answered.fetch_add(1, SeqCst);
                }
            });
        }
        for kill in 1..=6 {
            running.wait_until("more answers", || answered.load(SeqCst) >= kill * 40);
            running.signal(Signal::KILL);
            let mut url = url.lock().unwrap();
            running.wait_until("its exit", || running.has_exited());
            running = start(run.clone());
            *url = running.url();
        }
    });
    running.stop(Signal::TERM).succeeds();
    assert_eq!(sorted(dir.rows("out.jsonl").ints("n")), Vec::from_iter(0..requests * 10));
}

#[test]
fn a_topology_that_is_held_up_answers_429_and_takes_nothing() {
    let dir = Scratch::new();
    let mut pipe = dir.pipe("pipe");
    let yaml = NUMBERS.replace("use: file, config: { path: '${out:-out.jsonl}' }", "use: stdout");
    let running = start(dir.run(&yaml).in_shell("exec \"$@\" > pipe"));
    // More than a pipe holds, so the sink hangs after this commit.
    assert_eq!(running.post("/spouts/in", numbered(0..50_000)).status, 200);
    let url = running.url() + "/spouts/in";
    let mut senders = Vec::new();
    let refused = running.wait_for("a refusal", || {
        let (url, n) = (url.clone(), 50_000 + senders.len() as i64);
        senders.push(thread::spawn(move || (n, try_post(&url, &keyed(n), &numbered(n..n + 1)).unwrap())));
        thread::sleep(std::time::Duration::from_millis(200));
        let (n, reply) = senders.pop_if(|sender| sender.is_finished())?.join().unwrap();
        Some((n, reply))
    });
    assert_answer(&refused.1.answer, 429, "nothing was taken");
    assert!(refused.1.head.contains("retry-after: 1"));

    let output = thread::spawn(move || {
        let (mut output, mut buffer) = (String::new(), [0; 1 << 16]);
        while !output.ends_with("{\"n\":-1}\n") {
            let length = pipe.read(&mut buffer).unwrap();
            output += str::from_utf8(&buffer[..length]).unwrap();
        }
        Rows::parse(&output).ints("n")
    });
    let replies = senders.into_iter().map(|sender| sender.join().unwrap());
    let taken: Vec<_> = replies.filter(|(_, reply)| reply.answer.status != 429).map(|(n, _)| n).collect();
    running.wait_until("room", || running.post("/spouts/in", numbered(-1..0)).status == 200);
    assert_eq!(sorted(output.join().unwrap()), Vec::from_iter((-1..50_000).chain(taken)));
}
