//! A bolt that asks a slow local service about every tuple.

use std::{
    fs,
    io::{self, BufRead, BufReader, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    thread,
    time::Duration,
};

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::{Bench, report::Figure, repository};

const DELAY: Duration = Duration::from_millis(100);
const CONCURRENCY: u64 = 64;
/// For each instance, which makes a run of about ten seconds.
const TUPLES: u64 = 100;
const TOPOLOGY: &str = r#"name: concurrency
plugins: { fetch: { path: "${plugin}", hosts: [127.0.0.1] } }
spouts: { orders: { use: file, config: { path: orders } } }
bolts:
  send: { use: fetch/send, concurrency: "${concurrency}", inputs: [{ from: orders }] }
  out: { use: stdout, inputs: [{ from: send }] }
"#;

#[derive(Deserialize)]
struct Row {
    line: String,
}

pub fn measure(bench: &Bench) -> Result<Vec<Figure>> {
    let (service, each) = (serve()?, bench.scaled(TUPLES));
    // Builds the plugin.
    rate(bench, service, 1, 1)?;
    let [many, one] =
        bench.interleave([&|| rate(bench, service, CONCURRENCY, each), &|| rate(bench, service, 1, each)])?;
    Ok(vec![
        Figure::new(format!("concurrency: {CONCURRENCY}"), &many, "tuples/s").at_least(500.0),
        Figure::new("concurrency: 1", &one, "tuples/s"),
        Figure::ratio(format!("{CONCURRENCY} / 1"), &many, &one),
    ])
}

/// Tuples a second over a whole run, which must give every answer in order.
fn rate(bench: &Bench, service: SocketAddr, concurrency: u64, each: u64) -> Result<f64> {
    let (scratch, tuples) = (bench.arashi.scratch()?, concurrency * each);
    let topology = scratch.path().join("topology.yaml");
    fs::write(&topology, TOPOLOGY)?;
    let orders: String = (0..tuples).map(|number| format!("GET http://{service}/{number}\n")).collect();
    fs::write(scratch.path().join("orders"), orders)?;
    let run = bench.arashi.run(&topology)?.set("plugin", repository("tests/plugins/fetch").display());
    let process = run.set("concurrency", concurrency).finish()?;
    let answers = process.rows::<Row>()?.map(|row| Ok(row?.line)).collect::<Result<Vec<_>>>()?;
    let expected = (0..tuples).map(|number| format!("200 /{number}"));
    ensure!(answers.into_iter().eq(expected), "answers are missing, wrong or out of order");
    Ok(tuples as f64 / process.seconds)
}

fn serve() -> Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    thread::spawn(move || listener.incoming().flatten().for_each(|stream| drop(thread::spawn(|| answer(stream)))));
    Ok(address)
}

/// Answers each request with its path.
fn answer(mut stream: TcpStream) -> io::Result<()> {
    let mut lines = BufReader::new(stream.try_clone()?).lines().map_while(Result::ok);
    while let Some(first) = lines.next() {
        lines.find(String::is_empty);
        thread::sleep(DELAY);
        let path = first.split(' ').nth(1).unwrap_or_default();
        stream.write_all(format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{path}", path.len()).as_bytes())?;
    }
    Ok(())
}
