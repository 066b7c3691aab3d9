//! Logins, TLS, privileges and tables that do not fit.

use arashi_tests::{
    services::{Certificates, Postgres, free_port},
    *,
};

use super::{dead, run, topology};
use crate::{numbered, trusting, wait_until_waiting_for};

#[test]
fn a_bad_config_is_explained_without_its_password() {
    let dir = Scratch::new();
    for (sink, config, says) in [
        ("postgres", "url: 'postgres://me:hunter/2@db/x', table: t", "goes in `password`"),
        ("postgres", "url: 'host=db password=hunter2', table: t", "must name one host"),
        ("postgres", "url: 'postgres://me@db/x?password=hunter2', table: t", "no parameter but `sslmode`"),
        ("postgres", "url: 'postgres://me:hunter2@db/x?sslmode=prefer', table: t", "never optional"),
        ("postgres", "url: 'postgres://me@db/x?sslmode=disable', tls: true, table: t", "contradicts"),
        ("postgres", "url: 'postgres://db/x', table: t", "must name a user"),
        (
            "postgres",
            "url: 'postgres://me@db/x', table: t, key: id",
            "`key` names `id`, but the input's fields are `line`",
        ),
        ("redis", "url: 'redis://:hunter2@db/cache', key: line", "a database's number"),
        ("redis", "url: 'redis://db', key: id", "`key` names `id`"),
        ("redis", "url: 'redis://db', key: line, format: json", "add `type: string`"),
    ] {
        let out = format!("{{ use: {sink}, inputs: [{{ from: in }}], config: {{ {config} }} }}");
        let yaml = format!("name: t\nspouts: {{ in: {{ use: stdin }} }}\nbolts: {{ out: {out} }}");
        let report = dir.on_yaml("validate", &yaml).args(["--json"]).output().exits(2).json();
        let message = report["problems"][0]["message"].as_str().unwrap();
        assert!(message.contains(says) && !message.contains("hunter"), "{config}: {report}");
    }
}

#[test]
fn a_host_must_be_granted_and_a_wrong_address_fails_the_deploy() {
    let (server, port) = (Server::start(), free_port());
    server.request("PUT", "/v1/secrets/password", r#"{"value":"hunter2"}"#);
    let deploy = |config: &str| {
        let (sink, _) = config.split_once(':').unwrap();
        let out = format!("{{ use: {sink}, inputs: [{{ from: in }}], config: {{ key: line, url: {config} }} }}");
        server.deploy(&format!("name: {sink}\nspouts: {{ in: {{ use: http }} }}\nbolts: {{ out: {out} }}")).output()
    };
    let sinks =
        [format!("postgres://me:hunter2@127.0.0.1:{port}, table: t"), format!("redis://:hunter2@127.0.0.1:{port}")];
    for config in &sinks {
        deploy(config).exits(2).says(&[&format!("--allow-host 127.0.0.1:{port}")]);
    }
    server.ok(["tenant", "update", "default", "--allow-host", &format!("127.0.0.1:{port}")]);
    let ended = deploy(&sinks[0]).says(&[&format!("out: PostgreSQL at 127.0.0.1:{port}"), "refused"]);
    assert!(!ended.exit.success() && !ended.stderr.contains("hunter2"), "{ended}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn what_would_fail_every_row_halts_the_start_with_its_cause() {
    let (postgres, dir) = (Postgres::start(), Scratch::new());
    postgres.sql(
        "CREATE TABLE plain (n int); CREATE TABLE other (m int); CREATE TABLE timed (n timestamptz);
         CREATE TABLE wider (id serial, n int, name text NOT NULL)",
    );
    postgres.admin_sql("CREATE TABLE locked (n int)");
    dir.write("in.jsonl", numbered(0..10));
    for (config, says) in [
        ("table: absent", "there is no table `absent`"),
        ("table: public.plain", "a schema's name goes in `schema`"),
        ("table: other", "has no column `n`, only `m`"),
        ("table: timed", "of type timestamp with time zone, cannot hold"),
        ("table: wider", "the column `name` of `wider` is NOT NULL"),
        ("table: locked", "permission denied for table locked"),
        ("table: plain, key: n", "`key` must be the table's primary key"),
    ] {
        run(&dir, &topology(&postgres, "{ n: int }", config)).output().exits(1).says(&["PostgreSQL at", says]);
    }
    let yaml = topology(&postgres, "{ n: int }", "table: plain");
    let ended = run(&dir, &yaml).env("ARASHI_SECRET_PASSWORD", "hunter2").output();
    assert!(!ended.exits(1).says(&["password authentication failed"]).stderr.contains("hunter2"));
    run(&dir, &yaml.replace("password: '${secret:password}',", "")).output().exits(1).says(&["password missing"]);
    run(&dir, &yaml.replace("/arashi'", "/shop'")).output().exits(1).says(&["shop", "does not exist"]);
    assert!(dead(&dir).is_empty());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_manuals_grants_are_enough_and_a_table_that_goes_away_is_waited_for() {
    let (postgres, dir) = (Postgres::start(), Scratch::new());
    postgres.admin_sql(
        "CREATE SCHEMA shop; CREATE TABLE shop.orders (n int);
         GRANT USAGE ON SCHEMA shop TO arashi; GRANT INSERT ON shop.orders TO arashi",
    );
    dir.write("in.jsonl", numbered(0..10));
    let run = run(&dir, &topology(&postgres, "{ n: int }", "schema: shop, table: orders"));
    run.output().exits(1).says(&["permission denied for schema shop", "arashi_marks", "`marks-schema`"]);
    let manual = std::fs::read_to_string(repository("docs/connectors/postgres.md")).unwrap();
    let (_, sql) = manual.split_once("```sql\n").unwrap();
    postgres.admin_sql(&format!("SET search_path = shop; {}", sql.split_once("```").unwrap().0));

    let running = run.set("follow", true).listen().spawn();
    running.wait_for_count("out", "executed", 10);
    postgres.admin_sql("ALTER TABLE shop.orders RENAME TO aside");
    dir.append("in.jsonl", numbered(10..20));
    wait_until_waiting_for(&running, "there is no table `orders`");
    postgres.admin_sql("ALTER TABLE shop.aside RENAME TO orders");
    running.wait_for_count("out", "executed", 20);
    assert_eq!((postgres.admin_sql("SELECT count(*) FROM shop.orders").as_str(), dead(&dir)), ("20", vec![]));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn tls_is_verified() {
    let (postgres, dir) = (Postgres::start(), Scratch::new());
    postgres.sql(
        "CREATE FUNCTION is_encrypted() RETURNS bool RETURN (SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid());
         CREATE TABLE numbers (n int, was_encrypted bool DEFAULT is_encrypted())",
    );
    dir.write("in.jsonl", numbered(0..1));
    let with = |tls: &str| topology(&postgres, "{ n: int }", &format!("table: numbers, {tls}"));
    let trusted = with(&trusting(&postgres.certificates.authority));
    run(&dir, &trusted).output().succeeds();
    let stranger = Certificates::write(&dir.path(""), &["127.0.0.1"]);
    for (yaml, says) in [
        (with(&trusting(&stranger.authority)), "invalid peer certificate"),
        (with("").replace("/arashi'", "/arashi?sslmode=require'"), "UnknownIssuer"),
        (trusted.replace("@127.0.0.1", "@localhost"), "not valid for name"),
    ] {
        run(&dir, &yaml).output().exits(1).says(&[says]);
    }
    assert_eq!(postgres.sql("SELECT * FROM numbers"), "0|t");
}
