//! HTTP written by hand, for the requests that a well-behaved client would not send.

use std::{
    io::{Read, Write},
    net::TcpStream,
    time::Duration,
};

use arashi_tests::*;

pub fn connect(client: &Client) -> TcpStream {
    let connection = TcpStream::connect(client.url().trim_start_matches("http://")).unwrap();
    connection.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    connection
}

/// Sends the head of a request with the client's token. `headers` ends each line with CRLF.
pub fn begin(client: &Client, method_and_path: &str, headers: &str) -> TcpStream {
    let mut connection = connect(client);
    let token = format!("Authorization: Bearer {}\r\n", client.token);
    let head = format!("{method_and_path} HTTP/1.1\r\nHost: test\r\nConnection: close\r\n{token}{headers}\r\n");
    // The server may refuse it before it has all been sent.
    let _ = connection.write_all(head.as_bytes());
    connection
}

/// Sends a head, and returns once a handler is waiting for the body.
#[track_caller]
pub fn begin_body(client: &Client, method_and_path: &str, length: usize) -> TcpStream {
    let mut connection =
        begin(client, method_and_path, &format!("Content-Length: {length}\r\nExpect: 100-continue\r\n"));
    assert_eq!(status(&mut connection), 100);
    connection
}

/// Reads one head.
#[track_caller]
pub fn status(connection: &mut TcpStream) -> u16 {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        let mut byte = [0];
        connection.read_exact(&mut byte).unwrap();
        head.extend(byte);
    }
    str::from_utf8(&head[9..12]).unwrap().parse().unwrap()
}

/// All that comes until the server closes. It may do so with a reset, if it left some of the request unread.
#[track_caller]
pub fn rest(mut connection: TcpStream) -> String {
    let mut rest = Vec::new();
    if let Err(error) = connection.read_to_end(&mut rest) {
        assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset, "the server did not close");
    }
    String::from_utf8_lossy(&rest).into_owned()
}

#[track_caller]
pub fn answer(mut connection: TcpStream) -> Answer {
    Answer { status: status(&mut connection), body: rest(connection) }
}

#[track_caller]
pub fn assert_answer(answer: &Answer, status: u16, says: &str) {
    assert!(answer.status == status && answer.body.contains(says), "expected {status} and {says:?} in {answer:?}");
}
