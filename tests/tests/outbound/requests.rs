//! The `http` import.

use std::{thread, time::Duration};

use arashi_tests::{
    Scratch, Signal, lines,
    services::{Certificates, free_port},
};

use crate::{
    fetching,
    service::{Reply, Service, redirect, reply},
};

/// What came of each order, with errors as text.
fn outcomes(hosts: &str, config: &str, orders: &[String]) -> Vec<String> {
    let yaml = fetching(hosts, &format!("config: {{ emit-errors: true, {config} }}"));
    Scratch::new().run(&yaml).feed(lines(orders)).succeeds().rows().texts("line")
}

#[track_caller]
fn assert_each_has(outcomes: &[String], parts: &[&str]) {
    assert_eq!(outcomes.len(), parts.len(), "{outcomes:#?}");
    outcomes.iter().zip(parts).for_each(|(outcome, part)| assert!(outcome.contains(part), "{part}: {outcome}"));
}

#[test]
fn a_request_arrives_as_it_was_made_and_any_status_is_a_response() {
    let service = Service::start(|request| reply(request.path[1..4].parse().unwrap(), format!("<{}>", request.body)));
    let orders = [format!("GET {}", service.url("/200?a=b")), format!("put {} 嵐", service.url("/500"))];
    assert_eq!(outcomes("127.0.0.1", "headers: { X-Key: k }", &orders), ["200 <>", "500 <嵐>"]);
    let [get, put] = &service.requests()[..] else { panic!("two requests") };
    assert_eq!([&get.method, &get.path, &get.headers["x-key"], &put.method], ["GET", "/200?a=b", "k", "PUT"]);
}

#[test]
fn only_listed_hosts_are_reached_even_by_a_redirect_or_a_proxy() {
    let other = Service::start(|_| reply(200, "other"));
    let elsewhere = other.url("/");
    let listed = Service::start(move |request| match request.path.as_str() {
        "/away" => redirect(302, &elsewhere),
        _ => reply(200, "listed"),
    });
    let by_name = format!("http://localhost:{}/", listed.address.port());
    let orders =
        [other.url("/?key=hunter2"), listed.url("/away"), by_name, listed.url("/")].map(|url| format!("GET {url}"));
    let yaml = fetching(&format!("'{}'", listed.address), "config: { emit-errors: true }");
    let scratch = Scratch::new();
    let invocation = scratch.run(&yaml).env("http_proxy", other.url("")).env("no_proxy", "").env("NO_PROXY", "");
    let outcomes = invocation.feed(lines(orders)).succeeds().rows().texts("line");
    let remedy = format!("add \"{}\" to `plugins.fetch.hosts`", other.address);
    assert_each_has(&outcomes, &[&remedy, "after a redirect", "may not reach localhost:", "200 listed"]);
    assert!(outcomes[1].contains(&remedy) && !outcomes[0].contains("hunter2"), "{outcomes:?}");
    assert_eq!(other.paths(), [""; 0]);
}

#[test]
fn a_redirect_keeps_credentials_within_their_origin() {
    let other = Service::start(|_| reply(200, "other"));
    let elsewhere = other.url("/there");
    let first = Service::start(move |request| match request.path.as_str() {
        "/start" => redirect(307, "next"),
        "/next" => redirect(303, &elsewhere),
        _ => redirect(302, "/round"),
    });
    let by_name = format!("http://localhost:{}", first.address.port());
    let orders = [format!("POST {by_name}/start data"), format!("GET {by_name}/round")];
    let outcomes = outcomes("localhost, 127.0.0.0/8", "headers: { Authorization: a, X-Key: k, Accept: b }", &orders);
    assert_each_has(&outcomes, &["200 other", "redirected more than 5 times"]);
    let (next, there) = (&first.requests()[1], &other.requests()[0]);
    assert_eq!([&next.method, &next.body, &next.headers["x-key"]], ["POST", "data", "k"]);
    assert_eq!([&there.method, &there.body, &there.headers["accept"]], ["GET", "", "b"]);
    assert!(!there.headers.contains_key("authorization") && !there.headers.contains_key("x-key"), "{there:?}");
}

#[test]
fn what_is_too_large_or_malformed_is_a_dead_letter_at_once_and_what_is_too_slow_spends_attempts() {
    let service = Service::start(|request| match request.path.as_str() {
        "/large" => reply(200, "x".repeat((16 << 20) + 1)),
        "/never" => Reply::Never,
        _ => reply(200, "fine"),
    });
    let orders = [
        format!("GET {}", service.url("/large")),
        format!("large {}", service.url("/")),
        format!("CONNECT {}", service.url("/")),
        "GET file:///data".to_owned(),
        format!("hasty {}", service.url("/never")),
        format!("GET {}", service.url("/")),
    ];
    let scratch = Scratch::new();
    let yaml = fetching("127.0.0.1", "") + "max-attempts: 2\n";
    assert_eq!(scratch.run(&yaml).dead_letters().feed(lines(orders)).exits(3).rows().texts("line"), ["200 fine"]);
    let reasons = ["is larger than 16 MiB", "body is larger", "not CONNECT", "http:// or https://", "did not answer"];
    assert_each_has(&scratch.dead_letters().texts("reason"), &reasons);
    assert_eq!(scratch.dead_letters().ints("attempts"), [1, 1, 1, 1, 2]);
}

#[test]
fn waiting_is_not_call_time_and_has_a_limit_of_its_own() {
    let service = Service::start(|_| {
        thread::sleep(Duration::from_millis(400));
        reply(200, "late")
    });
    let (scratch, url) = (Scratch::new(), service.url("/"));
    let yaml = fetching("127.0.0.1", "limits: { call-time: 200ms }");
    assert_eq!(scratch.run(&yaml).feed(format!("GET {url}\n")).succeeds().rows().texts("line"), ["200 late"]);
    let yaml = fetching("127.0.0.1", "limits: { wait-time: 500ms }") + "max-attempts: 1\n";
    scratch.run(&yaml).feed(format!("endless {url}\n")).exits(3).says(&["for over 500ms", "`limits.wait-time`"]);
}

#[test]
fn a_host_that_is_down_is_waited_for() {
    let port = free_port();
    let scratch = Scratch::new();
    let running = scratch.run(&fetching("127.0.0.1", "")).spawn();
    running.send(format!("GET http://127.0.0.1:{port}/\n"));
    running.wait_for_log(&format!("waiting: cannot connect to 127.0.0.1:{port}"));
    let _service = Service::start_at(port, |_| reply(200, "back"));
    assert_eq!(running.finish().succeeds().rows().texts("line"), ["200 back"]);
}

#[test]
fn a_request_that_hangs_holds_up_neither_a_stop_nor_a_query() {
    let (scratch, service) = (Scratch::new(), Service::start(|_| Reply::Never));
    let query = "queries: { ask: { timeout: 200ms, steps: [{ map: { use: fetch/send, fields: [args] } }] } }\n";
    let running = scratch.run(&(fetching("127.0.0.1", "") + query)).listen().args(["--grace", "200ms"]).spawn();
    let order = format!("GET {}", service.url("/"));
    assert_eq!(running.post("/drpc/ask", &order).status, 504);
    running.send(order + "\n");
    running.wait_until("the request is made", || service.paths().len() == 2);
    running.stop(Signal::TERM).exits(1).says(&["--grace"]);
}

#[test]
fn nothing_is_sent_while_a_plugin_describes_itself() {
    let (scratch, service) = (Scratch::new(), Service::start(|_| reply(200, "")));
    let yaml = fetching("127.0.0.1", &format!("config: {{ at-setup: '{}' }}", service.url("/")));
    scratch.on_yaml("validate", &yaml).output().exits(2).says(&["while it describes itself"]);
    assert_eq!(service.paths(), [""; 0]);
}

#[test]
fn https_trusts_the_systems_authorities_alone() {
    let scratch = Scratch::new();
    let files = Certificates::write(&scratch.path(""), &["localhost"]);
    let order =
        format!("GET https://localhost:{}/\n", Service::with_tls(&files, |_| reply(200, "safe")).address.port());
    let run = || scratch.run(&fetching("localhost", "config: { emit-errors: true }"));
    assert_each_has(&run().feed(&order).succeeds().rows().texts("line"), &["UnknownIssuer"]);
    assert_eq!(run().env("SSL_CERT_FILE", &files.authority).feed(&order).succeeds().rows().texts("line"), ["200 safe"]);
}
