//! Logins, and what a node refuses or warns of when it connects.

use std::fs;

use arashi_cluster::{Login, Nats, Options, TlsOptions};
use arashi_model::{
    Fault,
    FaultKind::{Fatal, Unavailable},
};
use arashi_tests::services::{self, Certificates};
use async_nats::{ConnectOptions, jetstream::stream::Config};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
    runtime::Runtime,
};

use crate::assert_fault;

pub fn options(servers: &str) -> Options {
    Options::new(servers.split(',').map(str::to_owned).collect(), vec![b'k'; 32])
}

/// Gives its warnings.
fn connect(options: &Options) -> Result<String, Fault> {
    Runtime::new().unwrap().block_on(async { Ok(Nats::connect(options).await?.warnings().join("\n")) })
}

/// To a server that only introduces itself.
async fn meet(info: Value) -> Result<Nats, Fault> {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let options = options(&listener.local_addr().unwrap().to_string());
    tokio::spawn(async move {
        let mut client = BufReader::new(listener.accept().await.unwrap().0);
        client.write_all(format!("INFO {info}\r\n").as_bytes()).await.unwrap();
        let mut lines = client.lines();
        while let Ok(Some(line)) = lines.next_line().await {
            if line == "PING" {
                lines.get_mut().write_all(b"PONG\r\n").await.ok();
            }
        }
    });
    Nats::connect(&options).await
}

#[tokio::test]
async fn an_old_server_or_one_without_jetstream_is_refused() {
    let info = |version, jetstream, bytes| json!({ "version": version, "jetstream": jetstream, "max_payload": bytes });
    for version in ["2.9.10", "2.14.5"] {
        assert_fault(meet(info(version, true, 1 << 20)).await, Fatal, "needs 2.15 or later");
    }
    assert_fault(meet(info("3.0.0-beta", false, 1 << 20)).await, Fatal, "does not have JetStream");
    assert_fault(meet(info("2.15.0", true, 1 << 10)).await, Fatal, "max_payload");
    assert_fault(Nats::connect(&options("nats://me:secret@127.0.0.1")).await, Fatal, "with no login in it");
}

#[test]
#[ignore = "needs nats-server"]
fn each_kind_of_login_gets_in_and_a_wrong_one_is_refused() {
    let key = nkeys::KeyPair::new_user();
    let settings = format!(
        "authorization {{ users: [{{ user: arashi, password: right }}, {{ nkey: {} }}], timeout: 60 }}
         tls {{ cert_file: server.pem, key_file: server.key, ca_file: ca.pem, verify: true, timeout: 60 }}
         allow_non_tls: true",
        key.public_key()
    );
    let server = services::Nats::start_with(&settings, ConnectOptions::new());
    let with = |login, tls| connect(&Options { login: Some(login), tls, ..options(&server.address()) });
    let password = |password: &str| Login::Password { user: "arashi".into(), password: password.into() };
    let tls = |Certificates { authority, certificate, key }: &Certificates| {
        let [ca, certificate, key] = [authority, certificate, key].map(|path| fs::read_to_string(path).ok());
        Some(TlsOptions { ca, certificate, key })
    };
    let trusted = || tls(&server.certificates);
    with(password("right"), trusted()).unwrap();
    with(Login::Nkey(key.seed().unwrap() + "\n"), trusted()).unwrap();
    assert_fault(with(password("wrong"), trusted()), Fatal, "cannot log in");
    assert_fault(with(Login::Credentials("a path".into()), trusted()), Fatal, "`.creds` file");
    let folder = TempDir::new().unwrap();
    let stranger = tls(&Certificates::write(folder.path(), &["127.0.0.1"]));
    assert_fault(with(password("right"), stranger), Fatal, "TLS");

    let server = services::Nats::start_with("authorization { token: right, timeout: 60 }", ConnectOptions::new());
    let with =
        |token: &str| connect(&Options { login: Some(Login::Token(token.into())), ..options(&server.address()) });
    with("right").unwrap();
    assert_fault(with("wrong"), Fatal, "cannot log in");
}

#[test]
#[ignore = "needs nats-server"]
fn a_cluster_that_is_not_as_it_was_left_is_refused() {
    let server = services::Nats::start();
    let first = options(&server.address());
    assert!(connect(&first).unwrap().contains("1 of the 3 replicas"));
    let other_key = Options { key: vec![b'x'; 32], ..first.clone() };
    assert_fault(connect(&other_key), Fatal, "not this cluster's");
    connect(&Options { namespace: "other".into(), ..other_key }).unwrap();
    let too_many = Options { namespace: "three".into(), replicas: Some(3), ..first.clone() };
    assert_fault(connect(&too_many), Fatal, "only one replica");

    server.write([("arashi.vault.stamp", "arashi cluster, format 2\n".to_owned())]);
    assert_fault(connect(&first), Fatal, "format 2, which is newer");
    server.with(async |jetstream| {
        let config = jetstream.get_stream("arashi_blobs").await?.cached_info().config.clone();
        jetstream.update_stream(Config { max_age: std::time::Duration::from_secs(3600), ..config }).await?;
        Ok(())
    });
    assert_fault(connect(&first), Fatal, "`max_age`");
    server.with(async |jetstream| Ok(jetstream.delete_stream("arashi_logs").await?));
    assert_fault(connect(&first), Fatal, "arashi_logs is missing");
    server.stop();
    assert_fault(connect(&first), Unavailable, "cannot connect");
}
