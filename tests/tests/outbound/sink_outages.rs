//! The `http` sink while its service is down, refuses or hangs, and across crashes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Arc, Mutex,
        atomic::{AtomicU16, Ordering::SeqCst},
    },
    time::Duration,
};

use arashi_tests::{Scratch, Server, Signal, lines, services::free_port};

use crate::{
    service::{Reply, Service, reply},
    sink::{numbers, sending},
};

/// Answers with the status that it is set to, or never if that is 0, and keeps the records that it accepts.
struct Moody {
    service: Service,
    status: Arc<AtomicU16>,
    accepted: Arc<Mutex<Vec<usize>>>,
}

impl Moody {
    fn start(first: u16) -> Self {
        let (status, accepted) = (Arc::new(AtomicU16::new(first)), Arc::<Mutex<Vec<_>>>::default());
        let (mood, kept) = (status.clone(), accepted.clone());
        let service = Service::start(move |request| match mood.load(SeqCst) {
            0 => Reply::Never,
            status => {
                kept.lock().unwrap().extend(numbers(request).into_iter().filter(|_| status == 200));
                reply(status, "hunter")
            }
        });
        Self { service, status, accepted }
    }

    fn accepted(&self) -> Vec<usize> {
        self.accepted.lock().unwrap().clone()
    }
}

#[test]
fn an_outage_loses_nothing_is_named_and_disturbs_nobody_else() {
    const RECORDS: usize = 5000;
    let (server, moody) = (Server::start(), Moody::start(503));
    let tenant = server.tenant("acme", &["--allow-host", "127.0.0.1"]);
    tenant.write("in", lines(0..RECORDS));
    let copy = |path| format!("  copy: {{ use: file, config: {{ path: {path} }}, inputs: [{{ from: lines }}] }}\n");
    let yaml = sending(&format!("url: '{}'", moody.service.url("/"))) + &copy("copy") + "timeout: 10ms\n";
    tenant.deploy(&yaml).output().succeeds();
    for (status, said) in [(503, "503 Service Unavailable"), (429, "429 Too Many"), (403, "check the credentials")] {
        moody.status.store(status, SeqCst);
        let names_it = |waiting: String| waiting.contains("post: ") && waiting.contains(said);
        tenant.wait_for_status("sending", said, |status| names_it(status.waiting()));
    }
    let other =
        "name: other\nspouts: { lines: { use: file, config: { path: in } } }\nbolts:\n".to_owned() + &copy("other");
    tenant.deploy(&other).output().succeeds();
    tenant.wait_until_it_is("other", "finished");

    moody.status.store(200, SeqCst);
    assert_eq!(tenant.wait_until_it_is("sending", "finished").count("post", "dead_letters"), 0);
    assert_eq!(moody.accepted(), Vec::from_iter(0..RECORDS));
    assert_eq!(tenant.rows("copy").texts("line"), Vec::from_iter((0..RECORDS).map(|number| number.to_string())));
    let first = Vec::from_iter(moody.service.requests().into_iter().filter(|request| numbers(request)[0] == 0));
    assert!(first.len() >= 4);
    assert_eq!(BTreeSet::from_iter(first.iter().map(|request| &request.headers["idempotency-key"])).len(), 1);
}

#[test]
fn an_endless_input_waits_for_the_sink() {
    let (scratch, moody) = (Scratch::new(), Moody::start(503));
    let yaml = sending(&format!("url: '{}'", moody.service.url("/")));
    let yaml = yaml.replace("use: file, config: { path: in }", "use: stdin");
    let running = scratch.run(&yaml).listen().in_shell("exec \"$@\" < <(yes 1)").spawn();
    let emitted_after = |requests| {
        running.wait_until("it has tried again", || moody.service.paths().len() >= requests);
        running.status().count("lines", "emitted")
    };
    let mut requests = 3;
    while emitted_after(requests) < emitted_after(requests + 1) {
        requests += 1;
        assert!(requests < 8, "the spout goes on reading");
    }
}

#[test]
fn retry_after_is_obeyed() {
    let service = Service::start(|_| Reply::With(429, "Retry-After: 2\r\n".to_owned(), String::new()));
    let scratch = Scratch::new();
    scratch.write("in", "1\n");
    let running = scratch.run(&sending(&format!("url: '{}'", service.url("/")))).spawn();
    running.wait_until("it has tried again", || service.paths().len() == 2);
    let requests = service.requests();
    assert!(requests[1].at - requests[0].at >= Duration::from_secs(2));
}

#[test]
fn a_wrong_address_or_credential_is_explained_without_a_secret() {
    let (scratch, moody, port) = (Scratch::new(), Moody::start(401), free_port());
    scratch.write("in", "1\n");
    let refused = format!("{} answered 401 Unauthorized; check the credentials", moody.service.address);
    for (port, message) in
        [(port, format!("cannot connect to 127.0.0.1:{port}")), (moody.service.address.port(), refused)]
    {
        let config = format!("url: 'http://me:hunter2@127.0.0.1:{port}/hunter3?hunter4', headers: {{ K: hunter5 }}");
        let running = scratch.run(&sending(&config)).spawn();
        running.wait_for_log(&message);
        assert!(!running.kill().stderr.contains("hunter"));
    }
}

#[test]
fn a_service_that_never_answers_holds_up_no_stop_and_gets_everything_later() {
    let (server, moody) = (Server::start_with(|serve| serve.args(["--grace", "200ms"])), Moody::start(0));
    let tenant = server.tenant("acme", &["--allow-host", "127.0.0.1"]);
    tenant.write("in", lines(0..100));
    let yaml = sending(&format!("url: '{}', timeout: 60s", moody.service.url("/")));
    let hangs = |requests| tenant.wait_until("the request is made", || moody.service.paths().len() >= requests);
    tenant.deploy(&yaml).output().succeeds();
    hangs(1);
    tenant.deploy(&(yaml.clone() + "max-attempts: 4\n")).args(["--grace", "200ms"]).output().succeeds();
    hangs(2);
    server.stop(Signal::TERM);
    moody.status.store(200, SeqCst);
    server.start_again();
    tenant.wait_until_it_is("sending", "finished");
    assert_eq!(moody.accepted(), Vec::from_iter(0..100));

    moody.status.store(0, SeqCst);
    let before = moody.service.paths().len();
    tenant.deploy(&yaml.replace("name: sending", "name: doomed")).output().succeeds();
    hangs(before + 1);
    tenant.ok(["kill", "doomed", "--grace", "200ms"]);
}

/// The service takes each key once, as one that honours them does, and has some records that it rejects.
#[test]
fn keys_make_delivery_exact_across_crashes() {
    const RECORDS: usize = 20_000;
    let is_bad = |number: &usize| number % 1500 == 7;
    let service = Service::start(move |it| reply(if numbers(it).iter().any(is_bad) { 422 } else { 200 }, ""));
    let scratch = Scratch::new();
    scratch.write("in", lines(0..RECORDS));
    let yaml = sending(&format!("url: '{}', batch-size: 70", service.url("/"))) + "commit-interval: 5ms\n";
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..8 {
        let (until, running) = (service.paths().len() + random.usize(1..40), scratch.run(&yaml).durable().spawn());
        running.wait_until("it has sent more", || running.has_exited() || service.paths().len() >= until);
        running.kill();
    }
    scratch.run(&yaml).durable().output();

    let (mut bodies, mut accepted, requests) = (BTreeMap::new(), Vec::new(), service.requests());
    for request in &requests {
        match bodies.insert(&request.headers["idempotency-key"], &request.body) {
            Some(earlier) => assert_eq!(earlier, &request.body),
            None if numbers(request).iter().any(is_bad) => {}
            None => accepted.extend(numbers(request)),
        }
    }
    assert!(bodies.len() < requests.len(), "no crash repeated a request");
    assert_eq!(accepted, Vec::from_iter((0..RECORDS).filter(|number| !is_bad(number))));
}
