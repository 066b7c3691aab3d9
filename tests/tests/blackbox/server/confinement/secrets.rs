//! `${secret:name}`, on a server and under `run`.

use arashi_tests::{Scratch, Server};

const TOPOLOGY: &str = r#"
name: told
spouts:
  rows: { use: fixed-batch, config: { fields: { word: "${type:-text}" }, rows: [["${secret:pass-word}"]] } }
bolts:
  out: { use: file, config: { path: out.jsonl }, inputs: [{ from: rows }] }
"#;
const VALUE: &str = "open sesame";
const VARIABLE: &str = "ARASHI_SECRET_PASS_WORD";

#[test]
fn run_fills_a_secret_from_the_environment_and_does_not_show_it() {
    let scratch = Scratch::new();
    scratch.run(TOPOLOGY).output().exits(2).says(&[VARIABLE]);
    let refused = scratch.run(TOPOLOGY).env(VARIABLE, VALUE).set("type", "int").output().exits(2);
    let drawn = scratch.on_yaml("graph", TOPOLOGY).env(VARIABLE, VALUE).output().succeeds();
    let ran = scratch.run(TOPOLOGY).env(VARIABLE, VALUE).output().succeeds();
    assert!([refused, drawn, ran].iter().all(|ended| !ended.to_string().contains(VALUE)));
    assert_eq!(scratch.rows("out.jsonl").texts("word"), [VALUE]);
}

#[test]
fn a_server_fills_only_the_tenants_own_secrets() {
    let server = Server::start_with(|serve| serve.env(VARIABLE, "the operator's"));
    let (owner, other) = (server.tenant("a", &[]), server.tenant("b", &[]));
    owner.arashi(["secret", "set", "pass-word"]).feed(VALUE).succeeds();
    other.deploy(TOPOLOGY).output().exits(2).says(&["arashi secret set pass-word"]);
    owner.deploy(TOPOLOGY).output().succeeds();
    owner.wait_until_it_is("told", "finished");
    assert_eq!(owner.rows("out.jsonl").texts("word"), [VALUE]);
}
