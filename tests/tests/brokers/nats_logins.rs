//! TLS, logins and grants, for NATS.

use arashi_tests::{
    Ended, Scratch, Server, Value, json,
    services::{Certificates, Nats, NatsOperator},
};
use async_nats::{ConnectOptions, jetstream::stream::Config};
use nkeys::KeyPair;

use crate::{pem, pipe, run, with};

const PASSWORD: &str = "correct-horse-battery";

fn start(settings: &str, login: ConnectOptions) -> Nats {
    let nats = Nats::start_with(settings, login);
    ["in", "out"].into_iter().for_each(|stream| nats.create_stream(stream, Config::default()));
    nats.write([("in", "a".to_owned())]);
    nats
}

fn copying(nats: &Nats, login: &Value) -> Value {
    let spout = json!({ "servers": nats.address(), "stream": "in", "follow": false });
    let sink = json!({ "servers": nats.address(), "subject": "out", "format": "lines" });
    pipe(("nats", with(spout, login.clone())), ("nats", with(sink, login.clone())))
}

fn copy(nats: &Nats, login: &Value) -> Ended {
    run(&Scratch::new(), &copying(nats, login)).output()
}

#[track_caller]
fn check(nats: &Nats, right: &Value, wrong: &Value, remedy: &str) {
    let before = nats.values("out").len();
    copy(nats, right).succeeds();
    let ended = copy(nats, wrong).exits(1).says(&["cannot log in", remedy]);
    let secrets = ["password", "token", "nkey", "credentials"].into_iter().filter_map(|key| wrong[key].as_str());
    assert!(secrets.flat_map(str::lines).all(|secret| secret.is_empty() || !ended.stderr.contains(secret)), "{ended}");
    assert_eq!(nats.values("out").len(), before + 1);
}

#[test]
#[ignore = "needs nats-server"]
fn a_password_an_nkey_and_tls_get_in_and_wrong_ones_are_named() {
    let (key, dir) = (KeyPair::new_user(), Scratch::new());
    let settings = format!(
        "authorization {{ users: [{{ user: arashi, password: {PASSWORD} }}, {{ nkey: {} }}], timeout: 60 }}
         tls {{ cert_file: server.pem, key_file: server.key, timeout: 60 }}
         allow_non_tls: true",
        key.public_key()
    );
    let nats = start(&settings, ConnectOptions::with_user_and_password("arashi".into(), PASSWORD.into()));
    let user = |password| json!({ "user": "arashi", "password": password });
    check(&nats, &user(PASSWORD), &user("hunter2"), "check `user` and `password`");
    let nkey = |key: &KeyPair| json!({ "nkey": key.seed().unwrap() });
    check(&nats, &nkey(&key), &nkey(&KeyPair::new_user()), "`nkey`");
    let trusting = |it: &Certificates| with(user(PASSWORD), json!({ "tls": { "ca": pem(&it.authority) } }));
    let stranger = Certificates::write(&dir.path(""), &["127.0.0.1"]);
    check(&nats, &trusting(&nats.certificates), &trusting(&stranger), "check `tls`");
}

#[test]
#[ignore = "needs nats-server"]
fn a_token_gets_in() {
    let nats = start(
        &format!("authorization {{ token: {PASSWORD}, timeout: 60 }}"),
        ConnectOptions::with_token(PASSWORD.into()),
    );
    check(&nats, &json!({ "token": PASSWORD }), &json!({ "token": "hunter2" }), "`token`");
}

#[test]
#[ignore = "needs nats-server"]
fn credentials_get_in() {
    let operator = NatsOperator::generate();
    let nats = start(&operator.settings, ConnectOptions::with_credentials(&operator.credentials()).unwrap());
    // As it is saved on Windows, and read into a secret.
    let saved = operator.credentials().replace('\n', "\r\n").trim_end().to_owned();
    let wrong = json!({ "credentials": NatsOperator::generate().credentials() });
    check(&nats, &json!({ "credentials": saved }), &wrong, "`credentials`");
}

#[test]
#[ignore = "needs nats-server"]
fn a_server_must_be_granted() {
    let (nats, server) = (start("", ConnectOptions::new()), Server::start());
    let topology = copying(&nats, &json!({})).to_string();
    let refused =
        server.tenant("none", &[]).deploy(&topology).output().says(&[&format!("--allow-host {}", nats.address())]);
    assert!(!refused.exit.success() && nats.values("out").is_empty(), "{refused}");
    let tenant = server.tenant("granted", &["--allow-host", &nats.address()]);
    tenant.deploy(&topology).output().succeeds();
    tenant.wait_until("the copy", || nats.values("out") == ["a"]);
}
