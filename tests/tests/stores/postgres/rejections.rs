//! Rows that the table refuses.

use arashi_tests::{services::Postgres, *};

use super::{dead, run, topology};
use crate::numbered;

#[test]
#[ignore = "needs PostgreSQL"]
fn a_refused_row_is_a_dead_letter_alone() {
    let postgres = Postgres::start();
    postgres.sql(
        "CREATE TABLE parents (id int PRIMARY KEY); INSERT INTO parents VALUES (1);
         CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''not today''; END'",
    );
    let faults = [
        (0, json!({ "size": -1 }), "violates check constraint"),
        (42, json!({ "size": 40_000 }), "column `size`: value \"40000\" is out of range"),
        (43, json!({ "size": null }), "violates not-null constraint"),
        (700, json!({ "name": "a\0b" }), "the field `name` has a NUL character"),
        (701, json!({ "name": "much too long" }), "column `name`: value too long"),
        (1500, json!({ "name": "n7" }), "violates unique constraint"),
        (2222, json!({ "parent": 2 }), "violates foreign key constraint"),
        (2999, json!({ "size": 13 }), "not today"),
    ];
    let record = |n: i64| {
        let mut record = json!({ "n": n, "size": 1, "name": format!("n{n}"), "parent": 1 });
        let changes = faults.iter().filter(|fault| fault.0 == n).flat_map(|fault| fault.1.as_object().unwrap());
        changes.for_each(|(field, value)| record[field] = value.clone());
        format!("{record}\n")
    };
    for (table, key) in [("appended", ""), ("upserted", "key: n")] {
        postgres.sql(&format!(
            "CREATE TABLE {table} (n int PRIMARY KEY, size smallint NOT NULL CHECK (size > 0), name varchar(5) UNIQUE,
                 parent int REFERENCES parents DEFERRABLE INITIALLY DEFERRED);
             CREATE TRIGGER unlucky BEFORE INSERT ON {table} FOR EACH ROW WHEN (new.size = 13) EXECUTE FUNCTION refuse()"
        ));
        let dir = Scratch::new();
        dir.write("in.jsonl", (0..3000).map(record).collect::<String>());
        let fields = "{ n: int, size: 'int?', name: text, parent: int }";
        run(&dir, &topology(&postgres, fields, &format!("table: {table}, {key}"))).output().exits(3);
        assert_eq!(dead(&dir), faults.each_ref().map(|fault| fault.0));
        for (letter, (n, _, reason)) in dir.dead_letters().iter().zip(&faults) {
            assert!(letter["reason"].as_str().unwrap().contains(reason), "{letter}");
            assert_eq!(letter["origin"]["place"], format!("line {}", n + 1));
        }
        let missing = postgres.sql(&format!("SELECT generate_series(0, 2999) EXCEPT SELECT n FROM {table} ORDER BY 1"));
        assert_eq!(missing.lines().map(|n| n.parse().unwrap()).collect::<Vec<i64>>(), dead(&dir));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn however_many_are_refused_each_row_has_one_fate() {
    let (postgres, dir) = (Postgres::start(), Scratch::new());
    postgres.sql("CREATE TABLE numbers (n int CHECK (n % 3 > 0))");
    dir.write("in.jsonl", numbered(0..600));
    run(&dir, &topology(&postgres, "{ n: int }", "table: numbers")).output().exits(3);
    assert_eq!(dead(&dir), Vec::from_iter((0..600).step_by(3)));
    assert_eq!(postgres.sql("SELECT count(*), count(DISTINCT n) FROM numbers"), "400|400");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_streak_halts_and_its_rows_arrive_in_order_once_the_table_is_mended() {
    let postgres = Postgres::start();
    for (table, key, rows) in [("appended", "", "1000|{5,999}"), ("upserted", "key: id", "999|{999}")] {
        postgres.sql(&format!("CREATE TABLE {table} (id int {}, n int)", if key.is_empty() { "" } else { "UNIQUE" }));
        postgres.sql(&format!("ALTER TABLE {table} ADD CONSTRAINT gap CHECK (n NOT BETWEEN 5 AND 24)"));
        let dir = Scratch::new();
        dir.write(
            "in.jsonl",
            (0..1000)
                .map(|n| format!("{}\n", json!({ "id": if n == 999 { 5 } else { n }, "n": n })))
                .collect::<String>(),
        );
        let yaml = topology(&postgres, "{ id: int, n: int }", &format!("table: {table}, {key}"));
        let run = run(&dir, &(yaml + "dead-letter-streak: 10")).durable();
        run.output().exits(1).says(&["10 tuples in a row failed", "\"gap\""]);
        postgres.sql(&format!("ALTER TABLE {table} DROP CONSTRAINT gap"));
        run.output().succeeds();
        assert_eq!(
            postgres.sql(&format!("SELECT count(*), array_agg(n ORDER BY n) FILTER (WHERE id = 5) FROM {table}")),
            rows
        );
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_column_that_is_widened_takes_what_now_fits_and_a_null_key_is_refused() {
    let (postgres, dir) = (Postgres::start(), Scratch::new());
    postgres.sql("CREATE TABLE numbers (id int UNIQUE, n smallint)");
    dir.write("in.jsonl", "{\"n\": 7}\n{\"id\": 1, \"n\": 1}\n");
    let yaml = topology(&postgres, "{ id: 'int?', n: int }", "table: numbers, key: id");
    let running = run(&dir, &yaml).set("follow", true).spawn();
    running.wait_until("the first row", || postgres.count("numbers") == 1);
    postgres.sql("ALTER TABLE numbers ALTER n TYPE bigint");
    dir.append("in.jsonl", "{\"id\": 1, \"n\": 100000}\n");
    running.wait_until("the second row", || postgres.sql("SELECT n FROM numbers") == "100000");
    running.stop(Signal::TERM).says(&["the field `id` is null, and is part of the key"]);
    assert_eq!(dead(&dir), [7]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_row_is_blamed_whatever_code_its_type_trigger_or_policy_gives() {
    let (postgres, dir) = (Postgres::start(), Scratch::new());
    postgres.sql(
        "CREATE TABLE notes (n int PRIMARY KEY, words tsvector);
         CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE SQLSTATE ''U0001''; END';
         CREATE TRIGGER unlucky BEFORE INSERT ON notes FOR EACH ROW WHEN (new.n = 3) EXECUTE FUNCTION refuse();
         CREATE POLICY most ON notes USING (n <> 5);
         ALTER TABLE notes ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
    );
    let record = |n| format!("{}\n", json!({ "n": n, "words": if n == 1 { "'open" } else { "fine" } }));
    dir.write("in.jsonl", (0..7).map(record).collect::<String>());
    run(&dir, &topology(&postgres, "{ n: int, words: text }", "table: notes, key: n")).output().exits(3);
    assert_eq!((dead(&dir), postgres.count("notes")), (vec![1, 3, 5], 4));
}
