//! The listener of `run --listen`: who may ask, and what it does with requests that are wrong.

use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
};

use arashi_tests::*;

const ECHO: &str = "
name: echo
spouts: { lines: { use: stdin } }
bolts: { out: { use: stdout, inputs: [{ from: lines }] } }
queries: { echo: { steps: [{ project: [args] }] } }
";

fn connect(running: &Running) -> TcpStream {
    TcpStream::connect(running.url().trim_start_matches("http://")).unwrap()
}

/// Reads until the server closes. It may do so with a reset, if it left some of the request unread.
fn response(mut connection: TcpStream) -> String {
    let mut response = Vec::new();
    let _ = connection.read_to_end(&mut response);
    String::from_utf8(response).unwrap()
}

/// `head` is the request's first line and its headers, one on each line.
fn exchange(running: &Running, head: &str, body: &[u8]) -> String {
    let mut connection = connect(running);
    let head = format!("{head}\nConnection: close\n\n").replace('\n', "\r\n");
    let _ = connection.write_all(&[head.as_bytes(), body].concat());
    response(connection)
}

#[track_caller]
fn assert_status(response: &str, status: u16, says: &str) {
    let is_right = response.starts_with(&format!("HTTP/1.1 {status} ")) && response.contains(says);
    assert!(is_right, "expected {status} and {says:?} in:\n{response}");
}

#[test]
fn status_has_the_live_counts() {
    let scratch = Scratch::new();
    let running = scratch.run(ECHO).listen().spawn();
    assert_eq!(running.status().count("lines", "emitted"), 0);
    running.send("a\nb\nc\n");
    let status = running.wait_for_status("three rows", |status| status.count("out", "executed") == 3);
    assert_eq!((status.count("lines", "emitted"), status.count("out", "tasks")), (3, 1));
}

#[test]
fn only_this_machines_own_programs_may_ask() {
    let scratch = Scratch::new();
    let running = scratch.run(ECHO).listen().spawn();
    let cases = [
        ("Host: localhost", 200),
        ("Host: LOCALHOST:8080", 200),
        ("Host: [::1]:1", 200),
        ("Host: 127.0.0.1:7\nOrigin: http://127.0.0.1:7\nSec-Fetch-Site: same-origin", 200),
        ("Host: localhost\nSec-Fetch-Site: none", 200),
        ("Accept: */*", 403),
        ("Host: site.example", 403),
        ("Host: localhost.site.example", 403),
        ("Host: 127.0.0.1.site.example", 403),
        ("Host: localhost\nOrigin: http://site.example", 403),
        ("Host: localhost\nOrigin: null", 403),
        ("Host: localhost:7\nOrigin: http://localhost:8", 403),
        ("Host: localhost\nSec-Fetch-Site: cross-site", 403),
    ];
    for (headers, status) in cases {
        for path in ["/status", "/drpc/echo/a", "/v1/topologies/echo/logs", "/metrics"] {
            let response = exchange(&running, &format!("GET {path} HTTP/1.1\n{headers}"), b"");
            assert_status(&response, status, if status == 403 && !path.starts_with("/v1") { "FORBIDDEN" } else { "" });
        }
    }
}

#[test]
fn an_answer_is_never_taken_for_a_page() {
    let scratch = Scratch::new();
    let running = scratch.run(ECHO).listen().spawn();
    for (path, status) in [("/drpc/echo/%3Cp%3E", 200), ("/drpc/%3Cp%3E", 404)] {
        let response = exchange(&running, &format!("GET {path} HTTP/1.1\nHost: localhost"), b"");
        for text in ["<p>", "content-type: application/json", "x-content-type-options: nosniff", "no-store"] {
            assert_status(&response, status, text);
        }
    }
}

#[test]
fn wrong_requests_are_told_what_is_wrong() {
    let scratch = Scratch::new();
    let running = scratch.run(ECHO).listen().spawn();
    let cases: [(&str, &[u8], u16, &str); 6] = [
        ("GET /nothing", b"", 404, "POST /drpc/NAME"),
        ("DELETE /drpc/echo", b"", 405, "POST /drpc/NAME"),
        ("POST /drpc/echo", b"\xff", 400, "UTF-8"),
        ("GET /drpc/echo/%ff", b"", 400, "UTF-8"),
        ("GET /drpc/echo/a?rows=tables", b"", 400, "`objects`"),
        (&format!("GET /drpc/echo/{}", "a".repeat(40 << 10)), b"", 431, ""),
    ];
    for (request, body, status, says) in cases {
        let head = format!("{request} HTTP/1.1\nHost: localhost\nContent-Length: {}", body.len());
        assert_status(&exchange(&running, &head, body), status, says);
    }
    assert_eq!(running.get("/drpc/echo/a").body, r#"[["a"]]"#);
}

#[test]
fn the_argument_is_bounded_however_it_is_sent() {
    let scratch = Scratch::new();
    let running = scratch.run(ECHO).listen().spawn();
    let largest = "a".repeat(1 << 20);
    assert_eq!(running.post("/drpc/echo", &largest).json(), json!([[largest]]));

    let post = |name: &str, header: &str, body: &str| {
        exchange(&running, &format!("POST /drpc/{name} HTTP/1.1\nHost: localhost\n{header}"), body.as_bytes())
    };
    // Neither of these two waits for the body.
    assert_status(&post("echo", "Content-Length: 1048577", ""), 413, "1 MiB");
    assert_status(&post("other", "Content-Length: 5", ""), 404, "`other`");
    let chunks = format!("100000\r\n{largest}\r\n1\r\na\r\n0\r\n\r\n");
    assert_status(&post("echo", "Transfer-Encoding: chunked", &chunks), 413, "1 MiB");
}

#[test]
fn connections_are_bounded_and_silent_ones_are_closed() {
    let scratch = Scratch::new();
    let running = scratch.run(ECHO).listen().spawn();
    let mut unfinished = connect(&running);
    unfinished.write_all(b"POST /drpc/echo HTTP/1.1\r\nHost: localhost\r\nContent-Length: 5\r\n\r\na").unwrap();
    let silent: Vec<_> = (1..256).map(|_| connect(&running)).collect();
    assert_status(&response(connect(&running)), 429, "256 connections");

    assert_status(&response(unfinished), 408, "REQUEST_TIMEOUT");
    silent.into_iter().for_each(|connection| drop(response(connection)));
    assert_eq!(running.get("/drpc/echo/a").body, r#"[["a"]]"#);
}

#[test]
fn a_taken_port_stops_the_run_before_it_reads() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let ended = Scratch::new().run(ECHO).args(["--listen", &address]).feed("unread\n");
    assert_eq!(ended.exits(1).says(&["cannot listen on", &address]).stdout, "");
}
