//! What `arashi run --listen` shows of its topology.

use arashi_tests::*;

const COUNTING: &str = r#"
name: own
max-attempts: 1
plugins: { words: "${plugins}/words", faulty: "${plugins}/faulty" }
spouts:
  lines: { use: stdin }
bolts:
  check: { use: faulty/misbehave, config: { when: "${secret:word}", action: fail }, inputs: [{ from: lines }] }
  split: { use: words/split, inputs: [{ from: check }] }
  count: { use: words/count, inputs: [{ from: split, grouping: fields, by: [word] }] }
"#;

#[test]
fn it_can_be_read_with_no_token_and_shows_no_secret() {
    let scratch = Scratch::new();
    let running = scratch.run(COUNTING).env("ARASHI_SECRET_WORD", "hunter2").listen().spawn();
    running.send("to be\nhunter2\nbe hunter2\n");
    running.wait_for_count("lines", "acked", 3);

    let get = |path: &str| running.get(&format!("/v1/topologies/own{path}"));
    assert_eq!(get("/state/get?state=count/count&key=be").json()["value"], 2);
    assert_eq!(get("/dead-letters").json()["letters"][0]["component"], "check");
    assert_eq!(get("/metrics").json()["edges"][0]["tuples"], 3);
    assert!(get("/logs").body.contains("dead letter") && running.stderr().contains("dead letter"));
    for path in ["", "/logs", "/dead-letters", "/state", "/state/scan?state=count/count", "/metrics", "/history"] {
        let answer = get(path);
        assert!(answer.status == 200 && !answer.body.contains("hunter2"), "{path}: {answer:?}");
    }
    assert_eq!(running.get("/v1/overview").json()["topologies"][0]["status"], "active");
    assert!(running.get("/metrics").body.contains(r#"component="check",task="0"} 1"#));
    assert_eq!(running.get("/v1/topologies/other").status, 404);
    assert_eq!(running.post("/v1/topologies/own/kill", "").status, 404);

    std::thread::scope(|scope| {
        let tap = scope.spawn(|| get("/tap?component=split&limit=1"));
        running.wait_until("a tapped row", || {
            running.send("hunter2!\n");
            tap.is_finished()
        });
        let word = tap.join().unwrap().json()["values"]["word"].to_string();
        assert!(word.ends_with("!\"") && !word.contains("hunter2"), "{word}");
    });
}
