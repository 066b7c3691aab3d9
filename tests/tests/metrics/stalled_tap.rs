//! A viewer who opens a tap and stops reading.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    thread,
};

use arashi_tests::*;

const COPYING: &str = r#"
name: wide
spouts: { lines: { use: stdin } }
bolts: { out: { use: file, config: { path: out.jsonl }, inputs: [{ from: lines }] } }
"#;

const ROW_BYTES: usize = 15_000;
const ROWS_A_ROUND: usize = 100;
/// The tap's 64 rows, and the buffers between it and the socket.
const MOST_KEPT_BYTES: usize = 2 << 20;

struct Feeder<'a> {
    running: &'a Running,
    sent: Vec<String>,
}

impl Feeder<'_> {
    fn send(&mut self, rows: Vec<String>) {
        self.running.send(lines(&rows));
        self.sent.extend(rows);
        self.running.wait_for_count("out", "executed", self.sent.len() as u64);
    }

    fn send_round(&mut self) {
        let padding = "x".repeat(ROW_BYTES);
        self.send((self.sent.len()..).take(ROWS_A_ROUND).map(|number| format!("{number}{padding}")).collect());
    }
}

/// The bytes that the kernel has yet to send from one port to another, and those that it has yet to hand over.
fn queues(from: u16, to: u16) -> Option<[usize; 2]> {
    let (table, from, to) =
        (std::fs::read_to_string("/proc/net/tcp").unwrap(), format!(":{from:04X}"), format!(":{to:04X}"));
    let mut rows = table.lines().map(|line| Vec::from_iter(line.split_whitespace()));
    let (unsent, unread) = rows.find(|row| row[1].ends_with(&from) && row[2].ends_with(&to))?[4].split_once(':')?;
    Some([unsent, unread].map(|bytes| usize::from_str_radix(bytes, 16).unwrap()))
}

/// Returns what the server itself kept for the viewer. None if it lost patience and hung up first, as it
/// always would if the topology waited for the viewer.
fn stall(feeder: &mut Feeder) -> Option<usize> {
    let mut viewer = TcpStream::connect(feeder.running.url().trim_start_matches("http://")).unwrap();
    write!(viewer, "GET /v1/topologies/wide/tap?component=lines&rate=1000 HTTP/1.1\r\nHost: localhost\r\n\r\n")
        .unwrap();
    let mut head = [0; 12];
    viewer.read_exact(&mut head).unwrap();
    assert_eq!(&head, b"HTTP/1.1 200");

    let (ours, theirs) = (viewer.local_addr().unwrap().port(), viewer.peer_addr().unwrap().port());
    let (mut in_sockets, mut rounds_while_full) = (0, 0);
    while rounds_while_full < 6 {
        feeder.send_round();
        let (unsent, unread) = (queues(theirs, ours)?[0], queues(ours, theirs)?[1]);
        rounds_while_full = if unsent > 0 && unsent + unread == in_sockets { rounds_while_full + 1 } else { 0 };
        in_sockets = unsent + unread;
    }

    let reader = thread::spawn(move || {
        let mut bytes = 0;
        let mut lines = BufReader::new(viewer).lines().map_while(Result::ok).inspect(|line| bytes += line.len());
        lines.any(|line| line.contains("caught up")).then_some(bytes)
    });
    feeder.running.wait_until("the viewer to catch up", || {
        feeder.send(vec!["caught up".to_owned()]);
        reader.is_finished()
    });
    Some(reader.join().unwrap()?.saturating_sub(in_sockets))
}

#[test]
fn it_holds_up_nothing_and_little_is_kept_for_it() {
    let scratch = Scratch::new();
    let running = scratch.run(COPYING).listen().spawn();
    let mut feeder = Feeder { running: &running, sent: Vec::new() };
    feeder.send(vec!["first".to_owned()]);
    let kept = (0..3).find_map(|_| stall(&mut feeder)).expect("rows went through only after the viewer was cut off");
    assert!((ROW_BYTES..MOST_KEPT_BYTES).contains(&kept), "{kept}");

    let expected = lines(feeder.sent.iter().map(|line| format!(r#"{{"line":"{line}"}}"#)));
    running.finish().succeeds();
    assert!(scratch.read("out.jsonl") == expected);
}
