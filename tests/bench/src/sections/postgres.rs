//! One CSV file into a table, by the `postgres` sink and by `psql`'s `\copy`, on a server that syncs its commits.

use std::{
    fs,
    io::{self, Write},
    time::Instant,
};

use anyhow::{Result, ensure};
use arashi_tests::services::Postgres;

use crate::{
    Bench,
    report::{Figure, Samples},
};

const ROWS: u64 = 3_000_000;
const COLUMNS: &str = "id bigint, at timestamptz, customer text, price float8, paid boolean";

const TOPOLOGY: &str = "
name: postgres
spouts:
  orders:
    use: file
    config: { path: '${input}', format: csv, fields: { id: int, at: timestamp, customer: text, price: float, paid: bool } }
bolts:
  table:
    use: postgres
    inputs: [{ from: orders }]
    config: { url: '${url}', password: '${password}', table: orders, key: KEY }
";

pub fn measure(bench: &Bench) -> Result<Vec<Figure>> {
    let rows = bench.scaled(ROWS);
    let input = bench.inputs.file(&format!("orders-{rows}.csv"), |file| write_orders(file, rows))?;
    let (postgres, scratch) = (Postgres::start_with(&["max_wal_size=4GB"]), bench.arashi.scratch()?);
    let copy = || {
        postgres.sql(&format!("\\copy orders FROM '{}' CSV HEADER", input.display()));
        Ok(())
    };
    let sink = |key: &str| {
        let topology = scratch.path().join("topology.yaml");
        fs::write(&topology, TOPOLOGY.replace("KEY", key))?;
        let run = bench.arashi.run(&topology)?.set("input", input.display()).set("url", postgres.url());
        run.set("password", Postgres::PASSWORD).with_new_data_folder().finish().map(drop)
    };
    let ways: [(&str, &dyn Fn() -> Result<()>); 4] =
        [("", &copy), ("", &|| sink("[]")), (", PRIMARY KEY (id)", &copy), (", PRIMARY KEY (id)", &|| sink("[id]"))];

    let (mut speeds, mut first_digest) = (<[Samples; 4]>::default(), None);
    for _ in 0..bench.rounds {
        for ((constraint, load), speeds) in ways.iter().zip(&mut speeds) {
            postgres.sql(&format!("DROP TABLE IF EXISTS orders; CREATE TABLE orders ({COLUMNS}{constraint})"));
            postgres.admin_sql("CHECKPOINT");
            let started = Instant::now();
            load()?;
            speeds.push(rows as f64 / 1e6 / started.elapsed().as_secs_f64());
            let digest = postgres.sql("SELECT count(*), sum(hash_record(orders)) FROM orders");
            let is_right =
                digest.starts_with(&format!("{rows}|")) && *first_digest.get_or_insert(digest.clone()) == digest;
            ensure!(is_right, "the table differs from what `\\copy` made of {rows} rows: {digest}");
        }
    }
    let [copied, appended, copied_with_key, upserted] = speeds;
    Ok(vec![
        Figure::new("\\copy", &copied, "M rows/s"),
        Figure::new("appending, exactly once", &appended, "M rows/s"),
        Figure::ratio("appending / \\copy", &appended, &copied).at_least(0.5),
        Figure::new("\\copy, with a primary key", &copied_with_key, "M rows/s"),
        Figure::new("upserting, exactly once", &upserted, "M rows/s"),
        Figure::ratio("upserting / \\copy, with a primary key", &upserted, &copied_with_key),
    ])
}

fn write_orders(file: &mut dyn Write, rows: u64) -> io::Result<()> {
    writeln!(file, "id,at,customer,price,paid")?;
    (0..rows).try_for_each(|id| {
        let mixed = id.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
        let at =
            format!("2025-03-{:02}T{:02}:{:02}:{:02}Z", 1 + id / 86_400 % 28, id / 3600 % 24, id / 60 % 60, id % 60);
        writeln!(file, "{id},{at},customer-{},{}.{:02},{}", mixed % 100_000, mixed % 500, mixed % 97, mixed % 5 > 0)
    })
}
