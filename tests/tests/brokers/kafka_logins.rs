//! TLS, SASL and grants, for Kafka.

use arashi_tests::{
    Ended, Scratch, Server, Value, json,
    services::{Certificates, Kafka},
};

use crate::{pem, pipe, run, with};

fn copy(login: &Value, from: &str, to: &str) -> Ended {
    let spout = with(json!({ "topic": from, "follow": false }), login.clone());
    let sink = with(json!({ "topic": to, "format": "lines" }), login.clone());
    run(&Scratch::new(), &pipe(("kafka", spout), ("kafka", sink))).output()
}

fn sasl(mechanism: &str, password: &str) -> Value {
    let kafka = Kafka::shared();
    json!({
        "brokers": format!("127.0.0.1:{}", kafka.sasl_port),
        "tls": { "ca": pem(&kafka.certificates.authority) },
        "sasl": { "mechanism": mechanism, "user": "arashi", "password": password },
    })
}

#[test]
#[ignore = "needs Kafka"]
fn every_mechanism_and_a_client_certificate_get_in() {
    let kafka = Kafka::shared();
    ["guarded-in", "guarded-out"].into_iter().for_each(|topic| kafka.create_topic(topic, 1, &[]));
    kafka.write("guarded-in", [(0, "a".to_owned())]);
    let Certificates { authority, certificate, key } = &kafka.certificates;
    let tls = json!({ "ca": pem(authority), "certificate": pem(certificate), "key": pem(key) });
    let mutual = json!({ "brokers": format!("127.0.0.1:{}", kafka.mutual_port), "tls": tls });
    let logins = ["plain", "scram-sha-256", "SCRAM-SHA-512"].map(|mechanism| sasl(mechanism, Kafka::PASSWORD));
    logins.iter().chain([&mutual]).for_each(|login| drop(copy(login, "guarded-in", "guarded-out").succeeds()));
    assert_eq!(kafka.values("guarded-out"), ["a"; 4]);
}

#[test]
#[ignore = "needs Kafka"]
fn a_wrong_password_or_certificate_is_a_clear_message_with_no_secret() {
    let (kafka, dir) = (Kafka::shared(), Scratch::new());
    let stranger = Certificates::write(&dir.path(""), &["127.0.0.1"]);
    let right = |more| with(sasl("plain", Kafka::PASSWORD), more);
    let logins = [
        (sasl("plain", "hunter2"), "check `sasl`"),
        (sasl("scram-sha-512", "hunter2"), "check `sasl`"),
        (right(json!({ "tls": { "ca": pem(&stranger.authority) } })), "check `tls`"),
        (right(json!({ "tls": true })), "check `tls`"),
        (right(json!({ "brokers": format!("localhost:{}", kafka.sasl_port) })), "check `tls`"),
    ];
    for (login, remedy) in logins {
        let ended = copy(&login, "a", "b").exits(1).says(&["cannot log in", remedy]);
        assert!(!ended.stderr.contains("hunter2") && !ended.stderr.contains(Kafka::PASSWORD), "{ended}");
    }
}

#[test]
#[ignore = "needs Kafka"]
fn a_broker_that_the_cluster_names_must_be_granted_too() {
    let (kafka, server) = (Kafka::shared(), Server::start());
    kafka.create_topic("granted", 1, &[]);
    kafka.write("granted", [(0, "a".to_owned())]);
    let (detour, remedy) = (format!("127.0.0.1:{}", kafka.detour_port), format!("--allow-host {}", kafka.address()));
    let config = json!({ "brokers": detour, "topic": "granted" });
    let topology = pipe(("kafka", config), ("file", json!({ "path": "out.jsonl" }))).to_string();
    server.tenant("none", &[]).deploy(&topology).output().says(&[&format!("--allow-host {detour}")]);

    let half = server.tenant("half", &["--allow-host", &detour]);
    let refused = half.deploy(&topology).output().says(&["cannot use a broker of the cluster", &remedy]);
    assert!(!refused.exit.success() && half.rows("out.jsonl").is_empty(), "{refused}");

    let whole = server.tenant("whole", &["--allow-host", &detour, "--allow-host", &kafka.address()]);
    whole.deploy(&topology).output().succeeds();
    whole.wait_until("the record", || whole.rows("out.jsonl").texts("line") == ["a"]);
}
