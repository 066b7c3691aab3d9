//! Starting and stopping `arashi serve`, and TLS.

use std::{
    fs,
    io::Write,
    net::{TcpListener, TcpStream},
};

use arashi_tests::*;

use super::wire::{assert_answer, rest};

const SERVE: [&str; 3] = ["serve", "--data-dir", "data"];

const ENDLESS: &str = "
name: endless
spouts: { numbers: { use: fixed-batch, config: { fields: { n: int }, rows: [[1], [2]], cycles: forever } } }
pipelines: { counting: { from: numbers, steps: [{ persistent-aggregate: { use: count, as: rows, state: total } }] } }
";

const STUCK: &str = r#"
name: stuck
plugins: { faulty: "${plugins}/faulty" }
spouts: { lines: { use: fixed-batch, config: { fields: { line: text }, rows: [[boom]] } } }
bolts:
  spin: { use: faulty/misbehave, config: { when: boom, action: spin }, limits: { call-time: 10m }, inputs: [{ from: lines }] }
"#;

fn stuck_server(grace: &str) -> Server {
    let server = Server::start_with(|serve| serve.args(["--grace", grace]));
    server.deploy(STUCK).output().succeeds();
    server.wait_for_status("stuck", "the line to be read", |status| status.count("lines", "emitted") == 1);
    server
}

/// Writes NAME.pem and NAME.key, for 127.0.0.1.
fn write_certificate(dir: &Scratch, name: &str) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    // As an editor on Windows saves it.
    dir.write(&format!("{name}.pem"), made.cert.pem().replace('\n', "\r\n"));
    dir.write(&format!("{name}.key"), format!("\u{FEFF}{}", made.signing_key.serialize_pem()));
}

#[test]
fn a_signal_drains_and_the_next_start_goes_on() {
    let server = Server::start();
    server.deploy(ENDLESS).output().succeeds();
    for signal in [Signal::TERM, Signal::INT] {
        server.wait_for_status("endless", "some input", |status| status.count("numbers", "emitted") > 0);
        server.stop(signal).succeeds().says(&["stopped"]);
        server.start_again();
        assert_eq!(server.status("endless")["status"], "active");
    }
}

#[test]
fn a_drain_that_outlasts_the_grace_is_aborted() {
    stuck_server("200ms").stop(Signal::TERM).exits(1).says(&["before every topology had drained"]);
}

#[test]
fn while_it_drains_it_answers_but_changes_nothing_and_a_second_signal_ends_it() {
    let server = stuck_server("10m");
    server.process().signal(Signal::TERM);
    server.wait_until("it to be unready", || server.get("/readyz").status == 503);
    assert_eq!([server.get("/healthz").status, server.get("/v1/topologies/stuck").status], [200, 200]);
    assert_answer(&server.post("/v1/tenants", r#"{"name":"late"}"#), 503, "shutting down");
    server.stop(Signal::TERM).exits(1);
}

#[test]
fn the_admins_token_is_kept_until_its_file_is_replaced() {
    let server = Server::start();
    let file = server.path(Server::DATA_DIR).join("admin.token");
    server.crash_and_restart();
    assert_eq!(server.get("/v1/whoami").json()["role"], "server-admin");

    let own = "a-token-of-the-operators-own-choosing";
    fs::write(&file, format!("\u{FEFF}{own}\r\n")).unwrap();
    server.crash_and_restart();
    assert_eq!([server.get("/v1/tenants").status, server.with_token(own).get("/v1/tenants").status], [401, 200]);

    fs::remove_file(&file).unwrap();
    server.crash_and_restart();
    let new = server.with_token(fs::read_to_string(&file).unwrap().trim());
    assert_eq!([server.with_token(own).get("/v1/tenants").status, new.get("/v1/tenants").status], [401, 200]);

    server.kill();
    fs::write(&file, "\n").unwrap();
    let serve = server.dir().arashi(["serve", "--data-dir", Server::DATA_DIR]).listen();
    serve.output().exits(1).says(&["admin.token", "at least 32"]);
}

#[test]
fn what_keeps_it_from_starting_is_named() {
    let server = Server::start();
    server.tenant("acme", &[]);
    let dir = server.dir();
    let again = || dir.arashi(["serve", "--data-dir", Server::DATA_DIR]).listen().output();
    again().exits(1).says(&["in use by another process"]);
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    dir.arashi(SERVE).args(["--listen", &address]).output().exits(1).says(&["cannot listen on", &address]);
    dir.arashi(SERVE).args(["--listen", "3774"]).output().exits(2).says(&["127.0.0.1:3774"]);

    server.kill();
    dir.write(&format!("{}/tenants/acme/tokens.json", Server::DATA_DIR), "{");
    again().exits(1).says(&["`acme`", "tokens.json is damaged"]);
}

#[test]
fn tls_serves_those_who_trust_it_and_waits_for_no_handshake() {
    let dir = Scratch::new();
    write_certificate(&dir, "ours");
    write_certificate(&dir, "other");
    let serve = |chain, key| dir.arashi(SERVE).listen().args(["--tls-cert", chain, "--tls-key", key]);
    serve("ours.pem", "other.key").output().exits(2).says(&["other.key", "ours.pem"]);
    serve("ours.key", "ours.key").output().exits(2).says(&["no certificate"]);
    serve("ours.pem", "ours.pem").output().exits(2).says(&["no unencrypted private key"]);
    dir.arashi(SERVE).listen().args(["--tls-cert", "ours.pem"]).output().exits(2).says(&["--tls-key"]);

    let running = serve("ours.pem", "ours.key").spawn();
    running.wait_for_log("ready");
    let log = running.stderr();
    let address = log.split_once("https://").unwrap().1.lines().next().unwrap();
    let silent = TcpStream::connect(address).unwrap();
    let list = |authority| {
        let list = dir.arashi(["list", "--url", &format!("https://{address}"), "--ca-file", authority]);
        list.env("ARASHI_TOKEN", dir.read("data/admin.token").trim()).output()
    };
    list("ours.pem").succeeds();
    list("other.pem").exits(1).says(&["certificate"]);

    let mut plain = TcpStream::connect(address).unwrap();
    plain.write_all(b"GET /healthz HTTP/1.1\r\nHost: test\r\n\r\n").unwrap();
    assert!(!rest(plain).contains("HTTP"));
    silent.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
    assert_eq!(rest(silent), "");
}
