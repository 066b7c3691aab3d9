//! Each flag that logs a node in to NATS, with the right file and a wrong one.

use std::fs;

use arashi_tests::{services::*, *};
use async_nats::ConnectOptions;
use nkeys::KeyPair;

/// `flags` ends with the one that names the file.
#[track_caller]
fn check(nats: &Nats, flags: &[&str], [right, wrong]: [&str; 2], refusal: &str) {
    let serve = |dir: &Scratch, serve: Invocation, secret: &str| {
        dir.write("cluster.key", [b'k'; 32]);
        let serve = serve.args(["--cluster", &nats.address(), "--log", "debug", "--cluster-key"]);
        serve.args([dir.path("cluster.key")]).args(flags).args([dir.write("secret", secret)])
    };
    let dir = Scratch::new();
    let refused = serve(&dir, dir.arashi(["serve", "--data-dir", "node"]).listen(), wrong).output();
    let refused = refused.exits(1).says(&[refusal]);
    let node = Server::start_with(|node| serve(&dir, node, right));
    node.ok(["tenant", "create", "acme"]);
    let logs = refused.stderr + &node.process().stderr();
    for line in right.lines().chain(wrong.lines()).filter(|line| !line.is_empty()) {
        assert!(!logs.contains(line), "{logs}");
    }
}

/// The test's own client is not used.
fn start(settings: &str) -> Nats {
    Nats::start_with(settings, ConnectOptions::new())
}

#[test]
#[ignore = "needs nats-server"]
fn a_token_gets_a_node_in() {
    let nats = start("authorization { token: open-sesame, timeout: 60 }");
    check(&nats, &["--nats-token-file"], ["open-sesame\r\n", "open-barley\n"], "cannot log in");
}

#[test]
#[ignore = "needs nats-server"]
fn an_nkey_gets_a_node_in() {
    let keys = [KeyPair::new_user(), KeyPair::new_user()];
    let nats = start(&format!("authorization {{ users: [{{ nkey: {} }}], timeout: 60 }}", keys[0].public_key()));
    let [right, wrong] = keys.map(|key| key.seed().unwrap() + "\n");
    check(&nats, &["--nats-nkey-file"], [&right, &wrong], "cannot log in");
}

#[test]
#[ignore = "needs nats-server"]
fn credentials_get_a_node_in() {
    let operator = NatsOperator::generate();
    let (right, wrong) = (operator.credentials().replace('\n', "\r\n"), NatsOperator::generate().credentials());
    check(&start(&operator.settings), &["--nats-creds-file"], [&right, &wrong], "cannot log in");
}

#[test]
#[ignore = "needs nats-server"]
fn a_client_certificate_gets_a_node_in() {
    let nats = start("tls { cert_file: server.pem, key_file: server.key, ca_file: ca.pem, verify: true, timeout: 60 }");
    let (own, dir) = (&nats.certificates, Scratch::new());
    let stranger = Certificates::write(&dir.path(""), &["127.0.0.1"]);
    let [authority, certificate] = [&own.authority, &own.certificate].map(|path| path.to_str().unwrap());
    let [right, wrong] = [&own.key, &stranger.key].map(|path| fs::read_to_string(path).unwrap());
    let flags = ["--nats-ca-file", authority, "--nats-tls-cert", certificate, "--nats-tls-key"];
    check(&nats, &flags, [&right, &wrong], "TLS");
}
