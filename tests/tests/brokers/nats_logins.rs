//! TLS, logins and grants, for NATS.

use arashi_tests::{
    Ended, Scratch, Server, Value, json,
    services::{Certificates, Nats},
};
use async_nats::{ConnectOptions, jetstream::stream::Config};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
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

fn jwt(issuer: &KeyPair, subject: &KeyPair, claims: Value) -> String {
    let (iss, sub, nats) = (issuer.public_key(), subject.public_key(), with(json!({ "version": 2 }), claims));
    let parts =
        [json!({ "typ": "JWT", "alg": "ed25519-nkey" }), json!({ "iat": 1, "iss": iss, "sub": sub, "nats": nats })];
    let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(issuer.sign(signed.as_bytes()).unwrap()))
}

#[test]
#[ignore = "needs nats-server"]
fn credentials_get_in() {
    let (operator, system, account) = (KeyPair::new_operator(), KeyPair::new_account(), KeyPair::new_account());
    let unlimited = json!({ "subs": -1, "data": -1, "payload": -1 });
    let limits = with(unlimited.clone(), json!({ "conn": -1, "disk_storage": -1, "mem_storage": -1 }));
    let settings = format!(
        "operator: \"{}\"\nsystem_account: {1}\nresolver: MEMORY\nresolver_preload {{ {1}: \"{2}\", {3}: \"{4}\" }}",
        jwt(&operator, &operator, json!({ "type": "operator" })),
        system.public_key(),
        jwt(&operator, &system, json!({ "type": "account" })),
        account.public_key(),
        jwt(&operator, &account, json!({ "type": "account", "limits": limits })),
    );
    let credentials = |account: &KeyPair| {
        let user = KeyPair::new_user();
        format!(
            "-----BEGIN NATS USER JWT-----\n{}\n------END NATS USER JWT------\n\n\
             -----BEGIN USER NKEY SEED-----\n{}\n------END USER NKEY SEED------\n",
            jwt(account, &user, with(unlimited.clone(), json!({ "type": "user" }))),
            user.seed().unwrap()
        )
    };
    let nats = start(&settings, ConnectOptions::with_credentials(&credentials(&account)).unwrap());
    // As it is saved on Windows, and read into a secret.
    let saved = credentials(&account).replace('\n', "\r\n").trim_end().to_owned();
    let wrong = json!({ "credentials": credentials(&KeyPair::new_account()) });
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
