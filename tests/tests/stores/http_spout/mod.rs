mod running;
mod serving;

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use arashi_tests::*;

const NUMBERS: &str = "
name: intake
guarantee: ${guarantee:-exactly-once}
spouts:
  in: { use: http, config: { format: '${format:-jsonl}', fields: { n: int }, max-body-size: '${size:-8MiB}' } }
bolts:
  out: { use: file, config: { path: '${out:-out.jsonl}' }, inputs: [{ from: in }] }
";

struct Reply {
    answer: Answer,
    /// In lower case.
    head: String,
}

/// `headers` ends each line with CRLF. None if the connection broke.
fn try_post(url: &str, headers: &str, body: &str) -> Option<Reply> {
    let (address, path) = url.trim_start_matches("http://").split_once('/').unwrap();
    let mut connection = TcpStream::connect(address).ok()?;
    let mut headers = headers.to_owned();
    if !headers.contains("Host") {
        headers += &format!("Host: {address}\r\n");
    }
    if !headers.contains("Content-Length") && !headers.contains("chunked") {
        headers += &format!("Content-Length: {}\r\n", body.len());
    }
    // A refusal may come before the body has been read, and be followed by a reset.
    let _ =
        connection.write_all(format!("POST /{path} HTTP/1.1\r\nConnection: close\r\n{headers}\r\n{body}").as_bytes());
    let mut reply = Vec::new();
    let _ = connection.read_to_end(&mut reply);
    let (head, body) = str::from_utf8(&reply).unwrap().split_once("\r\n\r\n")?;
    Some(Reply {
        answer: Answer { status: head[9..12].parse().unwrap(), body: body.to_owned() },
        head: head.to_lowercase(),
    })
}

fn keyed(key: impl std::fmt::Display) -> String {
    format!("Idempotency-Key: {key}\r\n")
}

#[track_caller]
fn assert_answer(answer: &Answer, status: u16, says: &str) {
    assert!(answer.status == status && answer.body.contains(says), "expected {status} and {says:?} in {answer:?}");
}
