//! JSON Lines into typed columns, beside a plain loop of serde_json into a struct.

use std::{
    fs::{self, File},
    hint::black_box,
    io::{self, BufRead, BufReader, Write},
    path::Path,
    time::Instant,
};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Deserializer, de::Error};

use crate::{
    Bench,
    arashi::rows_of,
    report::{Figure, Samples},
};

const ROWS: u64 = 4_000_000;

const TOPOLOGY: &str = "
name: jsonl
spouts:
  orders:
    use: file
    config:
      path: ${input}
      format: jsonl
      fields: { id: int, at: timestamp, customer: text, note: 'text?', price: float, paid: bool }
bolts:
  out:
    use: ${sink}
    inputs: [{ from: orders }]
";

#[derive(Debug, Deserialize, PartialEq)]
struct Order {
    id: i64,
    #[serde(deserialize_with = "timestamp")]
    at: Timestamp,
    customer: String,
    note: Option<String>,
    price: f64,
    paid: bool,
}

fn timestamp<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Timestamp, D::Error> {
    <&str>::deserialize(deserializer)?.parse().map_err(Error::custom)
}

pub fn measure(bench: &Bench) -> Result<Vec<Figure>> {
    let (rows, scratch) = (bench.scaled(ROWS), bench.arashi.scratch()?);
    let input = bench.inputs.file(&format!("orders-{rows}.jsonl"), |file| write_orders(file, rows))?;
    let topology = scratch.path().join("topology.yaml");
    fs::write(&topology, TOPOLOGY)?;
    let run = |sink| bench.arashi.run(&topology)?.set("input", input.display()).set("sink", sink).finish();

    // The timed runs keep nothing, so this one shows that the columns hold what the structs do.
    let printed = run("stdout")?;
    let (found, expected) = (printed.rows::<serde_json::Value>()?.count(), rows as usize);
    ensure!(found == expected, "{found} rows were read, of {expected}");
    for (found, expected) in printed.rows::<Order>()?.zip(rows_of::<Order>(&input)?) {
        let (found, expected) = (found?, expected?);
        ensure!(found == expected, "{expected:?} was read as {found:?}");
    }
    drop(printed);

    let (mut ours, mut plain) = <(Samples, Samples)>::default();
    for _ in 0..bench.rounds {
        ours.push(rows as f64 / 1e6 / run("discard")?.seconds);
        let started = Instant::now();
        ensure!(plain_loop(&input)? == rows, "the plain loop lost rows");
        plain.push(rows as f64 / 1e6 / started.elapsed().as_secs_f64());
    }
    Ok(vec![
        Figure::new("serde_json into a struct", &plain, "M rows/s"),
        Figure::new("Arashi, a whole run on one task", &ours, "M rows/s"),
        Figure::ratio("Arashi / serde_json", &ours, &plain).at_least(1.0),
    ])
}

fn plain_loop(input: &Path) -> Result<u64> {
    let (mut reader, mut line, mut rows) = (BufReader::with_capacity(256 << 10, File::open(input)?), String::new(), 0);
    while reader.read_line(&mut line)? > 0 {
        black_box(serde_json::from_str::<Order>(&line)?);
        line.clear();
        rows += 1;
    }
    Ok(rows)
}

/// Each has a member that nobody reads, and a few have a note with escapes.
fn write_orders(file: &mut dyn Write, rows: u64) -> io::Result<()> {
    for id in 0..rows {
        let mixed = id.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 24;
        let at = Timestamp::from_millisecond(1_700_000_000_000 + id as i64 * 37).map_err(io::Error::other)?;
        let note = if mixed.is_multiple_of(16) { r#""leave it at the \"back\" door""# } else { "null" };
        let (customer, price, paid) = (mixed % 100_000, (mixed % 50_000) as f64 / 100.0, !mixed.is_multiple_of(3));
        write!(file, r#"{{"id":{id},"at":"{at}","customer":"customer-{customer}","channel":"web","#)?;
        writeln!(file, r#""note":{note},"price":{price:?},"paid":{paid}}}"#)?;
    }
    Ok(())
}
