use arashi_tests::{services::Redis, *};

use crate::{numbered, trusting, wait_until_waiting_for};

fn run(dir: &Scratch, url: &str, fields: &str, config: &str) -> Invocation {
    let yaml = format!(
        "name: copy
spouts:
  in: {{ use: file, config: {{ path: in.jsonl, format: jsonl, follow: '${{follow:-false}}', fields: {fields} }} }}
bolts:
  out: {{ use: redis, inputs: [{{ from: in }}], config: {{ url: '{url}', password: '${{secret:password}}', {config} }} }}"
    );
    dir.run(&yaml).env("ARASHI_SECRET_PASSWORD", Redis::PASSWORD).dead_letters()
}

fn write(dir: &Scratch, records: &[Value]) {
    dir.write("in.jsonl", records.iter().map(|record| format!("{record}\n")).collect::<String>());
}

#[test]
#[ignore = "needs Redis"]
fn a_hash_has_the_last_row_of_its_key_and_a_key_of_another_type_is_left_alone() {
    let (redis, dir) = (Redis::start(), Scratch::new());
    redis.command(&["SET", "r:taken:x", "theirs"]);
    let command = "x\r\nFLUSHALL\r\n";
    write(
        &dir,
        &[
            json!({ "a": "a:b", "b": "c", "n": 1, "at": "2025-03-03T00:00:00Z", "more": [1] }),
            json!({ "a": "taken", "b": "x", "n": 2 }),
            json!({ "a": "a", "b": "b:c", "n": 3, "at": "2025-03-03T01:00:00+01:00", "more": { "k": 0.5 } }),
            json!({ "a": "a", "n": 4 }),
            json!({ "a": "a:b", "b": "c", "n": i64::MAX }),
            json!({ "a": command, "b": command, "n": 6 }),
        ],
    );
    let fields = "{ a: text, b: 'text?', n: int, at: 'timestamp?', more: 'json?' }";
    run(&dir, &redis.url(), fields, "prefix: 'r:', key: [a, b], expiry: 1h").output().exits(3);
    assert_eq!(redis.command(&["HGETALL", "r:a\\:b:c"]), json!({ "a": "a:b", "b": "c", "n": i64::MAX.to_string() }));
    assert_eq!(
        redis.command(&["HGETALL", "r:a:b:c"]),
        json!({ "a": "a", "b": "b:c", "n": "3", "at": "2025-03-03T00:00:00Z", "more": r#"{"k":0.5}"# })
    );
    assert_eq!(redis.command(&["HGET", &format!("r:{command}:{command}"), "a"]), command);
    assert!((1..=3600).contains(&redis.command(&["TTL", "r:a:b:c"]).as_i64().unwrap()));
    assert_eq!([redis.command(&["TTL", "r:taken:x"]), redis.command(&["DBSIZE"])], [-1, 4]);
    let reasons = dir.dead_letters().texts("reason");
    assert!(reasons.len() == 2 && reasons[0].contains("`r:taken:x`: WRONGTYPE"), "{reasons:?}");
    assert!(reasons[1].contains("`b` is null"), "{reasons:?}");
}

#[test]
#[ignore = "needs Redis"]
fn a_string_is_the_row_or_its_one_value_and_a_null_removes_it() {
    let (redis, dir) = (Redis::start(), Scratch::new());
    write(&dir, &[json!({ "id": 1, "v": "one" }), json!({ "id": 2, "v": "two" }), json!({ "id": 2 })]);
    let (url, fields) = (redis.url() + "/3", "{ id: int, v: 'text?' }");
    run(&dir, &url, fields, "type: string, key: id, prefix: j, expiry: 1h").output().succeeds();
    run(&dir, &url, fields, "type: string, key: id, format: lines").output().succeeds();
    let ask = |command, key| redis.command(&["-n", "3", command, key]);
    assert_eq!([ask("GET", "j1"), ask("GET", "j2")], [r#"{"id":1,"v":"one"}"#, r#"{"id":2,"v":null}"#]);
    assert_eq!([ask("GET", "1"), ask("GET", "2"), ask("TTL", "1")], [json!("one"), json!(null), json!(-1)]);
    assert!(ask("TTL", "j1").as_i64() > Some(0));
}

#[test]
#[ignore = "needs Redis"]
fn logins_and_tls_are_checked() {
    let (redis, dir) = (Redis::start(), Scratch::new());
    dir.write("in.jsonl", numbered(0..3));
    let (secure, trusted) = (format!("rediss://127.0.0.1:{}", redis.tls_port), trusting(&redis.certificates.authority));
    let attempt = |url: &str, config: &str| run(&dir, url, "{ n: int }", &format!("key: n, {config}"));
    let ended = attempt(&redis.url(), "").env("ARASHI_SECRET_PASSWORD", "hunter2").output().exits(1);
    assert!(!ended.says(&["Redis at 127.0.0.1", "WRONGPASS"]).stderr.contains("hunter2"));
    attempt(&secure, "").output().exits(1).says(&["UnknownIssuer"]);
    attempt(&secure.replace("127.0.0.1", "localhost"), &trusted).output().exits(1).says(&["not valid for name"]);
    attempt(&(redis.url() + "/99"), "").output().exits(1).says(&["DB index is out of range"]);
    assert_eq!(redis.command(&["DBSIZE"]), 0);

    let rules = format!("ACL SETUSER writer on >{} ~* +multi +exec +hset", Redis::PASSWORD);
    redis.command(&rules.split(' ').collect::<Vec<_>>());
    attempt(&secure.replace("//", "//writer@"), &trusted).output().succeeds();
    assert_eq!(redis.command(&["DBSIZE"]), 3);
}

#[test]
#[ignore = "needs Redis"]
fn a_server_that_is_full_read_only_or_hung_is_waited_for() {
    let (redis, dir) = (Redis::start(), Scratch::new());
    dir.write("in.jsonl", numbered(0..5000));
    let running = run(&dir, &redis.url(), "{ n: int }", "key: n, timeout: 2s").set("follow", true).listen().spawn();
    running.wait_for_count("out", "executed", 5000);
    let command = |words: &str| drop(redis.command(&words.split(' ').collect::<Vec<_>>()));
    let absent_primary = format!("REPLICAOF 127.0.0.1 {}", services::free_port());
    type Act<'a> = &'a dyn Fn();
    let troubles: [(&str, Act, Act); 3] = [
        ("OOM", &|| command("CONFIG SET maxmemory 1"), &|| command("CONFIG SET maxmemory 0")),
        ("READONLY", &|| command(&absent_primary), &|| command("REPLICAOF NO ONE")),
        ("`timeout` of 2s", &|| redis.service().signal(Signal::STOP), &|| redis.service().signal(Signal::CONT)),
    ];
    for (round, (reason, begin, end)) in (1..).zip(troubles) {
        begin();
        dir.append("in.jsonl", numbered(round * 5000..(round + 1) * 5000));
        wait_until_waiting_for(&running, reason);
        end();
        running.wait_for_count("out", "executed", (round as u64 + 1) * 5000);
    }
    running.stop(Signal::TERM).succeeds();
    assert_eq!(redis.command(&["DBSIZE"]), 20_000);
}
