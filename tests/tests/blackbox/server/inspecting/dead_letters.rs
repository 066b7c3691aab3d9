//! Dead letters of a topology that goes on running.

use arashi_tests::*;

use super::{super::wire::assert_answer, STUMBLING, add_line, stumbling};

const LETTERS: &str = "/v1/topologies/stumbling/dead-letters";

fn letters(client: &Client) -> Vec<Value> {
    client.get(LETTERS).json()["letters"].as_array().unwrap().clone()
}

#[test]
fn one_that_fails_again_keeps_its_origin() {
    let server = Server::start();
    let acme = stumbling(&server, "fine\ninvalid a\n");
    let first = wait_for("the letter", || letters(&acme).pop());
    assert_eq!(first["origin"]["place"], "line 2");
    acme.ok(["dead-letters", "replay", "stumbling", "--all"]);
    let second = wait_for("a new letter", || letters(&acme).pop().filter(|it| it["number"] != first["number"]));
    assert_eq!((&second["origin"], &second["values"]), (&first["origin"], &first["values"]));
}

#[test]
fn one_or_all_are_replayed_once_or_purged() {
    let server = Server::start();
    let acme = stumbling(&server, "fine\ninvalid a\ninvalid hunter2\ninvalid c\ninvalid d\n");
    acme.wait_until("the letters", || letters(&acme).len() == 4);
    let all = letters(&acme);
    let number = |line: &str| all.iter().find(|letter| letter["values"]["line"] == line).unwrap()["number"].clone();
    assert!(!acme.get(LETTERS).body.contains("hunter2"));
    let first = acme.get(&format!("{LETTERS}?limit=3")).json();
    let second = acme.get(&format!("{LETTERS}?after={}", first["next"])).json();
    assert_eq!((&first["letters"], second), (&json!(all[..3]), json!({ "letters": all[3..], "next": null })));

    let change = |action: &str, choice: Value| acme.post(&format!("{LETTERS}/{action}"), choice.to_string());
    assert_answer(&change("purge", json!({})), 400, "give either");
    assert_answer(&change("purge", json!({ "numbers": [number("invalid a"), 999] })), 404, "no dead letter 999");
    assert_eq!(change("purge", json!({ "numbers": [number("invalid [secret]")] })).json(), json!({ "purged": 1 }));

    acme.deploy(STUMBLING).set("mended", true).output().succeeds();
    let replayed = change("replay", json!({ "numbers": [number("invalid c")] })).json();
    assert_eq!(replayed, json!({ "replayed": 1, "refused": 0, "status": "active" }));
    acme.wait_until("the line", || acme.rows("out.jsonl").texts("line") == ["fine", "invalid c"]);

    acme.ok(["deactivate", "stumbling"]);
    assert_eq!(
        change("replay", json!({ "all": true })).json(),
        json!({ "replayed": 2, "refused": 0, "status": "inactive" })
    );
    server.crash_and_restart();
    acme.ok(["activate", "stumbling"]);
    acme.wait_until("the replays", || letters(&acme).is_empty());
    add_line(&acme, "last");
    acme.wait_until("the last line", || acme.rows("out.jsonl").texts("line").contains(&"last".to_owned()));
    assert_eq!(sorted(acme.rows("out.jsonl").texts("line")), ["fine", "invalid a", "invalid c", "invalid d", "last"]);
    assert_eq!(change("purge", json!({ "all": true })).json(), json!({ "purged": 0 }));
}
