//! Each row once, whichever side fails.

use std::process::Command;

use arashi_tests::{services::Postgres, *};

use super::{dead, run, topology};
use crate::{numbered, wait_until_waiting_for};

const TALLY: &str = "SELECT count(*), count(DISTINCT n), min(n), max(n) FROM numbers";

/// While it waits for a standby that does not exist, a commit is made but not answered.
fn hold_commits(postgres: &Postgres, running: &Running, standby: &str) {
    postgres.admin_sql(&format!("ALTER SYSTEM SET synchronous_standby_names = '{standby}'; SELECT pg_reload_conf()"));
    running.wait_until("the setting", || postgres.sql("SHOW synchronous_standby_names") == standby);
    // The checkpointer is the one to announce it.
    postgres.admin_sql("CHECKPOINT");
}

#[track_caller]
fn wait_for_event(postgres: &Postgres, running: &Running, event: &str) {
    running.wait_until(event, || postgres.count(&format!("pg_stat_activity WHERE wait_event = '{event}'")) > 0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn kills_rescales_and_server_crashes_leave_each_row_once() {
    const ROUNDS: i64 = 12;
    const ROWS: i64 = 25_000;
    let (postgres, dir) = (Postgres::start_with(&["fsync=off", "synchronous_commit=off"]), Scratch::new());
    postgres.sql("CREATE TABLE numbers (n bigint CHECK (n % 10000 <> 5))");
    let run = run(&dir, &topology(&postgres, "{ n: int }", "table: numbers")).durable();
    for round in 0..ROUNDS {
        dir.append("in.jsonl", numbered(round * ROWS..(round + 1) * ROWS));
        let before = postgres.count("numbers");
        let running = run.clone().set("follow", true).set("tasks", [1, 3, 2][round as usize % 3]).spawn();
        running.wait_until("more rows", || postgres.count("numbers") > before);
        if round % 4 == 3 {
            postgres.crash();
            postgres.start_again();
        }
        running.kill();
    }
    run.output();
    assert_eq!(postgres.sql(TALLY), "299970|299970|0|299999");
    let mut dead = sorted(dead(&dir));
    // The file of dead letters may repeat those of a run that was killed.
    dead.dedup();
    assert_eq!(dead, Vec::from_iter((5..ROUNDS * ROWS).step_by(10_000)));
    assert!(postgres.count("arashi_marks") <= 3, "marks pile up");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_commit_that_outlives_its_process_is_waited_for_and_its_dead_letter_is_not_lost() {
    let (postgres, dir) = (Postgres::start(), Scratch::new());
    postgres.sql("CREATE TABLE numbers (n bigint CHECK (n <> 42))");
    dir.write("in.jsonl", numbered(0..1));
    let run = run(&dir, &topology(&postgres, "{ n: int }", "table: numbers")).durable();
    let first = run.clone().set("follow", true).spawn();
    first.wait_until("a row", || postgres.count("numbers") == 1);
    hold_commits(&postgres, &first, "absent");
    dir.append("in.jsonl", numbered(1..100));
    wait_for_event(&postgres, &first, "SyncRep");
    first.kill();
    assert!(dead(&dir).is_empty());

    let second = run.clone().set("follow", true).spawn();
    wait_for_event(&postgres, &second, "transactionid");
    hold_commits(&postgres, &second, "");
    second.wait_until("the dead letter", || !dead(&dir).is_empty());
    second.stop(Signal::TERM);
    assert_eq!((postgres.sql(TALLY).as_str(), dead(&dir)), ("99|99|0|99", vec![42]));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_commit_that_is_never_answered_is_not_repeated() {
    let (postgres, dir) = (Postgres::start(), Scratch::new());
    postgres.sql("CREATE TABLE numbers (n bigint)");
    dir.write("in.jsonl", numbered(0..1));
    let yaml = topology(&postgres, "{ n: int }", "table: numbers, timeout: 2s");
    let running = run(&dir, &yaml).set("follow", true).listen().spawn();
    running.wait_for_count("out", "executed", 1);
    hold_commits(&postgres, &running, "absent");
    dir.append("in.jsonl", numbered(1..100));
    wait_for_event(&postgres, &running, "SyncRep");
    wait_until_waiting_for(&running, "timeout");
    hold_commits(&postgres, &running, "");
    running.wait_for_count("out", "executed", 100);
    assert_eq!(postgres.sql(TALLY), "100|100|0|99");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_new_or_older_data_folder_loses_no_row_to_the_marks_of_another() {
    let (postgres, dir) = (Postgres::start(), Scratch::new());
    postgres.sql("CREATE TABLE numbers (n bigint)");
    let run = run(&dir, &topology(&postgres, "{ n: int }", "table: numbers")).durable();
    let shell =
        |script| assert!(Command::new("sh").args(["-c", script]).current_dir(dir.path("")).status().unwrap().success());
    let add = |numbers| {
        dir.append("in.jsonl", numbered(numbers));
        run.output().succeeds()
    };
    add(0..10);
    shell("cp -a data older");
    add(10..20);
    add(20..30);
    shell("rm -r data && mv older data");
    add(30..40).says(&["the data folder is older than the database"]);
    assert_eq!(postgres.sql(TALLY), "60|40|0|39");

    postgres.sql("TRUNCATE numbers; UPDATE arashi_marks SET written_at = now() - interval '91 days'");
    shell("rm -r data");
    add(40..50);
    assert_eq!((postgres.sql(TALLY).as_str(), postgres.count("arashi_marks")), ("50|50|0|49", 1));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_restored_topology_loses_no_row_to_the_marks_of_its_original() {
    let (postgres, server) = (Postgres::start(), Server::start());
    postgres.sql("CREATE TABLE numbers (n bigint)");
    let client = server.tenant("shop", &["--allow-host", "127.0.0.1"]);
    let yaml = format!(
        "name: copy
spouts: {{ in: {{ use: http }} }}
bolts:
  out:
    use: postgres
    inputs: [{{ from: in }}]
    config: {{ url: '{}', password: {}, table: numbers, columns: {{ line: n }} }}",
        postgres.url(),
        Postgres::PASSWORD
    );
    client.deploy(&yaml).output().succeeds();
    let send = |n: &str| {
        assert_eq!(client.post("/v1/topologies/copy/spouts/in", n).status, 200);
        client.wait_until("the row", || postgres.count(&format!("numbers WHERE n = {n}")) > 0);
    };
    send("1");
    client.ok(["deactivate", "copy"]);
    client.ok(["backup", "copy.tar"]);
    client.ok(["activate", "copy"]);
    send("2");
    client.ok(["kill", "copy", "--delete-state"]);
    client.ok(["restore", "copy.tar"]);
    client.ok(["activate", "copy"]);
    send("3");
    assert_eq!(postgres.sql(TALLY), "3|3|1|3");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_new_sink_loses_no_row_to_the_marks_of_one_that_had_its_name() {
    let (postgres, server) = (Postgres::start(), Server::start());
    postgres.sql("CREATE TABLE numbers (n bigint)");
    let client = server.tenant("shop", &["--allow-host", "127.0.0.1"]);
    let config = json!({ "url": postgres.url(), "password": Postgres::PASSWORD, "table": "numbers", "columns": { "line": "n" } });
    let sink = json!({ "use": "postgres", "inputs": [{ "from": "in" }], "config": config });
    let yaml =
        |bolts: Value| json!({ "name": "copy", "spouts": { "in": { "use": "http" } }, "bolts": bolts }).to_string();
    client.deploy(&yaml(json!({ "out": sink }))).output().succeeds();
    assert_eq!(client.post("/v1/topologies/copy/spouts/in", "1").status, 200);
    client.wait_until("the row", || postgres.count("numbers") == 1);
    client.deploy(&yaml(json!({ "old": sink, "out": sink }))).args(["--rename", "out=old"]).output().succeeds();
    assert_eq!(client.post("/v1/topologies/copy/spouts/in", "2").status, 200);
    client.wait_until("the row from both", || postgres.count("numbers") == 3);
    assert_eq!(postgres.sql(TALLY), "3|2|1|2");
}
