//! What the `http` sink sends, and what it makes of the answers.

use std::collections::BTreeSet;

use arashi_tests::{Rows, Scratch, lines, services::Certificates};

use crate::service::{Request, Service, reply};

/// Sends the lines of the file `in`. `config` is the sink's, in YAML's flow style.
pub fn sending(config: &str) -> String {
    format!(
        "name: sending
spouts: {{ lines: {{ use: file, config: {{ path: in }} }} }}
bolts:
  post: {{ use: http, config: {{ {config} }}, inputs: [{{ from: lines }}] }}
"
    )
}

pub fn numbers(request: &Request) -> Vec<usize> {
    Rows::parse(&request.body).texts("line").iter().map(|line| line.parse().unwrap()).collect()
}

fn bodies(input: &str, config: &str) -> Vec<String> {
    let (scratch, service) = (Scratch::new(), Service::start(|_| reply(204, "")));
    scratch.write("in", input);
    scratch.run(&sending(&format!("url: '{}', {config}", service.url("/")))).output().succeeds();
    service.requests().into_iter().map(|request| request.body).collect()
}

#[test]
fn records_go_in_order_in_batches_that_each_have_a_key() {
    let (scratch, service) = (Scratch::new(), Service::start(|_| reply(200, "x".repeat(100_000))));
    scratch.write("in", lines(0..2000));
    let config = format!("url: 'http://me:pw@{}/a?b', method: PUT, headers: {{ X-N: 7 }}", service.address);
    scratch.run(&sending(&config)).output().succeeds();
    let requests = service.requests();
    assert_eq!(Vec::from_iter(requests.iter().flat_map(numbers)), Vec::from_iter(0..2000));
    assert_eq!(requests.iter().map(|request| numbers(request).len()).max(), Some(500));
    let Request { method, path, headers, .. } = &requests[0];
    assert_eq!([method, path, &headers["x-n"], &headers["authorization"]], ["PUT", "/a?b", "7", "Basic bWU6cHc="]);
    assert_eq!(headers["content-type"], "application/x-ndjson");
    assert_eq!(BTreeSet::from_iter(requests.iter().map(|it| &it.headers["idempotency-key"])).len(), requests.len());
}

#[test]
fn a_body_follows_its_format_and_its_limits() {
    assert_eq!(bodies("a\nb\n", "format: json").concat().replace('\n', ""), r#"[{"line":"a"},{"line":"b"}]"#);
    assert_eq!(bodies("a\nb\n", "format: json, batch-size: 1"), [r#"{"line":"a"}"#, r#"{"line":"b"}"#]);
    assert_eq!(bodies("a\nb\nlong\nc\n", "format: lines, max-body-size: 4"), ["a\nb\n", "long\n", "c\n"]);
}

#[test]
fn equal_records_have_different_keys_and_text_stays_in_the_body() {
    let (scratch, service) = (Scratch::new(), Service::start(|_| reply(200, "")));
    scratch.write("in", "X-Evil: 1\nX-Evil: 1\n");
    scratch.run(&sending(&format!("url: '{}', format: lines, batch-size: 1", service.url("/")))).output().succeeds();
    let [first, second] = &service.requests()[..] else { panic!("two requests") };
    assert_eq!((first.body.as_str(), &second.body, first.headers.get("x-evil")), ("X-Evil: 1", &first.body, None));
    assert_ne!(first.headers["idempotency-key"], second.headers["idempotency-key"]);
}

#[test]
fn a_rejected_record_takes_no_neighbour_with_it() {
    for guarantee in ["at-least-once", "exactly-once"] {
        let is_bad = |request: &Request| numbers(request).contains(&42);
        let service = Service::start(move |it| if is_bad(it) { reply(400, "no 42") } else { reply(200, "") });
        let scratch = Scratch::new();
        scratch.write("in", lines(0..100));
        let yaml = sending(&format!("url: '{}'", service.url("/"))) + &format!("guarantee: {guarantee}\n");
        scratch.run(&yaml).dead_letters().output().exits(3);
        let accepted = Vec::from_iter(service.requests().iter().filter(|it| !is_bad(it)).flat_map(numbers));
        assert_eq!(accepted, Vec::from_iter((0..100).filter(|&number| number != 42)));
        let [letter] = &scratch.dead_letters().0[..] else { panic!("one dead letter") };
        assert_eq!(letter["values"]["line"], "42");
        assert_eq!(letter["reason"], format!("{} rejected it with 400 Bad Request: no 42", service.address));
    }
}

#[test]
fn a_service_that_rejects_everything_cannot_use_up_the_input() {
    let (scratch, service) = (Scratch::new(), Service::start(|_| reply(409, "")));
    scratch.write("in", lines(0..50));
    let config = format!("url: '{}', rejected-statuses: [409]", service.url("/"));
    let run = |url: &str| {
        let yaml = sending(&config.replace(&service.url("/"), url)) + "dead-letter-streak: 10\n";
        scratch.run(&yaml).durable().output()
    };
    run(&service.url("/")).exits(1).says(&["10 tuples in a row failed"]);
    let mended = Service::start(|_| reply(200, ""));
    run(&mended.url("/")).succeeds();
    assert_eq!(Vec::from_iter(mended.requests().iter().flat_map(numbers)), Vec::from_iter(0..50));
}

#[test]
fn an_authority_of_its_own_can_be_trusted() {
    let scratch = Scratch::new();
    let files = Certificates::write(&scratch.path(""), &["localhost"]);
    let service = Service::with_tls(&files, |_| reply(200, ""));
    scratch.write("in", "1\n");
    let yaml =
        sending(&format!("url: 'https://localhost:{}', tls: {{ ca: '${{secret:ca}}' }}", service.address.port()));
    scratch.run(&yaml).env("ARASHI_SECRET_CA", std::fs::read_to_string(files.authority).unwrap()).output().succeeds();
    assert_eq!(numbers(&service.requests()[0]), [1]);
}

#[test]
fn a_wrong_config_is_explained_without_its_secrets() {
    let config = "url: 'ftp://${secret:s}', headers: { A: '${secret:s}', Host: b, Idempotency-Key: c }, timeout: 2m, \
                  rejected-statuses: [429], tls: { ca: ca.pem }";
    let scratch = Scratch::new();
    let ended = scratch.on_yaml("validate", &sending(config)).env("ARASHI_SECRET_S", "hunter2\r\nB: 1").output();
    let problems = ["the URL", "line break", "`host` is set by", "of its own", "at most 60s", "apart from", "PEM text"];
    assert!(!ended.exits(2).says(&problems).stderr.contains("hunter2"));
}
