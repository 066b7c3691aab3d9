//! What answers at a URL may be down, broken, or not Arashi at all.

use std::{
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    sync::mpsc,
    thread,
};

use arashi_tests::*;

/// Gives every request the same response.
struct Stranger {
    url: String,
    /// The first line of each.
    requests: mpsc::Receiver<String>,
}

impl Stranger {
    fn new(response: String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (seen, requests) = mpsc::channel();
        thread::spawn(move || {
            for mut connection in listener.incoming().flatten() {
                let lines = BufReader::new(&connection).lines().map_while(Result::ok);
                let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
                let _ = seen.send(head.into_iter().next().unwrap_or_default());
                let _ = connection.write_all(response.as_bytes());
            }
        });
        Self { url, requests }
    }

    fn answering(status: &str, body: impl ToString) -> Self {
        let body = body.to_string();
        Self::new(format!("HTTP/1.1 {status}\r\ncontent-length: {}\r\n\r\n{body}", body.len()))
    }

    /// Its answer lacks the last chunk.
    fn cut_off_after(body: &str) -> Self {
        Self::new(format!("HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n{:x}\r\n{body}\r\n", body.len()))
    }

    fn ask(&self, scratch: &Scratch, args: &[&str]) -> Ended {
        scratch.arashi(args).env("ARASHI_URL", &self.url).env("ARASHI_TOKEN", "token").output()
    }
}

#[test]
fn a_server_that_is_down_is_reported_before_anything_is_built() {
    // The near end of a connection is a port that refuses others, and that no other test can take.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let reserved = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let url = format!("http://{}", reserved.local_addr().unwrap());
    let scratch = Scratch::new();
    scratch.write("topology.yaml", "name: a\nplugins: { broken: . }");
    for command in ["list", "deploy topology.yaml"] {
        let ended = scratch.arashi(command.split(' ')).env("ARASHI_URL", &url).env("ARASHI_TOKEN", "token").output();
        ended.exits(1).says(&[&format!("no server is listening at {url}"), "arashi serve"]);
    }
}

#[test]
fn a_token_goes_only_to_the_server_that_it_is_for() {
    let (server, elsewhere) = (Server::start(), Stranger::answering("200 OK", "[]"));
    let redirecting = Stranger::answering(&format!("307 Temporary Redirect\r\nlocation: {}/", elsewhere.url), "");
    redirecting.ask(server.dir(), &["list"]).exits(1).says(&["redirects to", &elsewhere.url]);

    server.dir().arashi(["login", &server.url()]).feed(&server.token).succeeds();
    server.dir().arashi(["list", "--url", &elsewhere.url]).output().exits(2).says(&["no token"]);
    server.arashi(["list"]).env("ALL_PROXY", &elsewhere.url).env("NO_PROXY", "").output().succeeds();
    assert_eq!(elsewhere.requests.try_recv().ok(), None);
}

#[test]
fn an_answer_that_is_not_arashis_is_called_so() {
    let scratch = Scratch::new();
    Stranger::answering("200 OK", "<html>").ask(&scratch, &["list"]).exits(1).says(&["Is it an Arashi server"]);
    Stranger::answering("502 Bad Gateway", "<html>").ask(&scratch, &["list"]).exits(1).says(&["502", "check the URL"]);
    Stranger::new(String::new()).ask(&scratch, &["list"]).exits(1).says(&["closed the connection"]);
}

#[test]
fn names_stay_within_their_part_of_the_url() {
    let stranger = Stranger::answering("404 Not Found", json!({ "error": "none" }));
    stranger.ask(&Scratch::new(), &["state", "get", "../x?y", "a/b", "c&d=e f+嵐"]).exits(1);
    let expected = "GET /v1/topologies/%2E%2E%2Fx%3Fy/state/get?state=a%2Fb&key=c%26d%3De%20f%2B%E5%B5%90 HTTP/1.1";
    assert_eq!(stranger.requests.try_recv().unwrap(), expected);
}

#[test]
fn text_from_a_server_stays_text_on_its_own_line() {
    const TEXT: &str = "before\x1b[2J\u{9b}\u{202e}\r\nafter";
    let topologies = json!({ "topologies": [{
        "name": TEXT, "status": "halted", "reason": TEXT, "waiting": [], "revision": 1, "deployed_at": TEXT,
        "guarantee": TEXT, "tasks": 1, "queries": [],
    }]});
    let log_line = json!({ "time": TEXT, "level": "info", "component": TEXT, "task": 0, "message": TEXT });
    let scratch = Scratch::new();
    for ended in [
        Stranger::answering("200 OK", &topologies).ask(&scratch, &["list"]).succeeds(),
        Stranger::answering("200 OK", &topologies).ask(&scratch, &["list", "--json"]).succeeds(),
        Stranger::answering("200 OK", log_line).ask(&scratch, &["logs", "a"]).succeeds(),
        Stranger::answering("409 Conflict", json!({ "error": TEXT })).ask(&scratch, &["list"]).exits(1),
        Stranger::answering("400 Bad Request", json!({ "error": TEXT })).ask(&scratch, &["list"]).exits(2),
    ] {
        let text = ended.stdout + &ended.stderr;
        assert!(text.contains("before") && !text.contains(['\x1b', '\u{9b}', '\u{202e}', '\r']), "{text:?}");
        assert!(!text.contains("\nafter"), "{text:?}");
    }
}

#[test]
fn a_reason_of_several_lines_is_set_off() {
    let letter = json!({
        "number": 1, "at": "then", "component": "a", "task": 0, "reason": "trapped\n2  forged", "attempts": 1,
        "values": {}, "can_replay": true,
    });
    let stranger = Stranger::answering("200 OK", json!({ "letters": [letter] }));
    let shown = stranger.ask(&Scratch::new(), &["dead-letters", "list", "a"]).succeeds().stdout;
    assert_eq!(shown, "1  then  at a[0], after 1 attempt\n    reason: trapped\n    | 2  forged\n    values: {}\n");
}

#[test]
fn a_stream_that_is_cut_off_is_a_failure() {
    let (scratch, row) = (Scratch::new(), "{\"key\":[\"a\"],\"value\":1}\n");
    let scan = ["state", "scan", "a", "b", "--json"];
    assert_eq!(Stranger::cut_off_after(row).ask(&scratch, &scan).exits(1).says(&["closed the connection"]).stdout, row);
    let failing = Stranger::answering("200 OK", format!("{row}{}\n", json!({ "error": "the disk broke" })));
    failing.ask(&scratch, &scan).exits(1).says(&["error: the disk broke"]);
}

#[test]
fn a_backup_that_is_cut_off_leaves_the_earlier_one_as_it_was() {
    let scratch = Scratch::new();
    scratch.write("backups/nightly.tar", "earlier");
    Stranger::cut_off_after("half").ask(&scratch, &["backup", "backups/nightly.tar"]).exits(1);
    assert_eq!(scratch.read("backups/nightly.tar"), "earlier");
    assert_eq!(std::fs::read_dir(scratch.path("backups")).unwrap().count(), 1);
}
