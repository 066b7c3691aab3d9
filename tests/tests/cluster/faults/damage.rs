//! A topology whose state in NATS is missing or damaged halts and says so. It never goes on from less.

use std::fs;

use arashi_tests::{services::NatsCluster, *};

use super::wire::{BLOBS, LOGS, Log, subjects};

type Harm = fn(&NatsCluster, &Log);

/// A tenant, the cycles that its topology runs, what is done to its log, and what its status must then say.
const CASES: [(&str, &str, Harm, &str); 6] = [
    ("lost-page", "1", |nats, log| pages(nats, log, "commits.>").for_each(|it| purge(nats, BLOBS, &it)), "is missing"),
    (
        "bad-page",
        "1",
        |nats, log| pages(nats, log, "commits.>").for_each(|it| flip_a_bit(nats, BLOBS, &it)),
        "checksum",
    ),
    ("lost-entry", "1", remove_the_first_entry, "is missing"),
    ("bad-entry", "1", |nats, log| flip_a_bit(nats, LOGS, &log.subject), "checksum"),
    ("lost-log", "1", |nats, log| purge(nats, LOGS, &log.subject), "but has had"),
    (
        "lost-snapshot",
        "forever",
        |nats, log| pages(nats, log, "snapshots.>").for_each(|it| purge(nats, BLOBS, &it)),
        "is missing",
    ),
];

/// The first page of each commit or snapshot.
fn pages(nats: &NatsCluster, log: &Log, filter: &str) -> impl Iterator<Item = String> {
    let all = subjects(nats, BLOBS, &format!("{}.{filter}", log.pages));
    assert!(!all.is_empty(), "{} has no {filter}", log.subject);
    all.into_iter().filter(|subject| subject.ends_with(".0"))
}

fn purge(nats: &NatsCluster, stream: &str, subject: &str) {
    let purged = nats[0].with(async |context| Ok(context.get_stream(stream).await?.purge().filter(subject).await?));
    assert!(purged.purged > 0);
}

/// Follows the subject's last message with a copy that differs in one bit.
fn flip_a_bit(nats: &NatsCluster, stream: &str, subject: &str) {
    nats[0].with(async |context| {
        let last = context.get_stream(stream).await?.get_last_raw_message_by_subject(subject).await?;
        let mut payload = last.payload.to_vec();
        *payload.last_mut().unwrap() ^= 1;
        Ok(context.publish(subject.to_owned(), payload.into()).await?.await.map(drop)?)
    });
}

fn remove_the_first_entry(nats: &NatsCluster, log: &Log) {
    let first = nats.ask(&format!("STREAM.MSG.GET.{LOGS}"), &json!({ "seq": 1, "next_by_subj": log.subject })).unwrap();
    nats.ask(&format!("STREAM.MSG.DELETE.{LOGS}"), &json!({ "seq": first["message"]["seq"] })).unwrap();
}

#[test]
#[ignore = "needs nats-server"]
fn a_missing_or_damaged_blob_halts_its_topology_and_no_other() {
    let cluster = Cluster::start(1);
    let (node, nats) = (&cluster[0], &cluster.nats);
    // With a spout that never ends, it is still active when its node starts again.
    let idle = "spouts:\n  idle: { use: probes/numbers, config: { stays-open: true } }\n";
    let yaml = fs::read_to_string(topology("bulky")).unwrap().replace("spouts:\n", idle);
    let deploy = |name: &str, cycles: &str| {
        node.ok(["tenant", "create", name]);
        let tenant = node.in_tenant(name);
        let deploy = tenant.deploy(&yaml).set("cycles", cycles);
        let log = Log::begun_by(nats, || drop(deploy.output().succeeds()));
        match cycles {
            // The second is begun only once the first counts.
            "forever" => wait_until("a second snapshot", || {
                !subjects(nats, BLOBS, &format!("{}.snapshots.1.>", log.pages)).is_empty()
            }),
            _ => tenant.wait_for_answer("words", "7", r#"[["7",1]]"#),
        }
        log
    };
    deploy("unharmed", "1");
    let logs = CASES.map(|(name, cycles, ..)| deploy(name, cycles));

    node.kill();
    fs::remove_dir_all(cluster.dir().path(node.name())).unwrap();
    CASES.iter().zip(&logs).for_each(|((_, _, harm, _), log)| harm(nats, log));
    node.start_again();

    node.in_tenant("unharmed").wait_for_answer("words", "7", r#"[["7",1]]"#);
    for (name, _, _, cause) in CASES {
        let tenant = node.in_tenant(name);
        let reason = tenant.wait_until_it_is("bulky", "halted")["reason"].as_str().unwrap().to_owned();
        assert!(["damaged", cause, "backup"].iter().all(|part| reason.contains(part)), "{name}: {reason}");
        assert!(tenant.ok(["logs", "bulky", "--level", "error"]).contains(&reason), "{name}");
        let answer = tenant.post("/drpc/words", "7");
        assert!(answer.status >= 500 && answer.body.contains("damaged"), "{name}: {answer:?}");
    }
    let damaged = node.in_tenant("bad-page");
    assert!(!damaged.arashi(["activate", "bulky"]).output().says(&["damaged"]).exit.success());
    damaged.ok(["kill", "bulky", "--delete-state"]);
    damaged.deploy(&yaml).set("cycles", 2).output().succeeds();
    damaged.wait_for_answer("words", "7", r#"[["7",2]]"#);
}

#[test]
#[ignore = "needs nats-server"]
fn a_finished_topologys_damaged_copy_is_fetched_again_or_halts_it() {
    let cluster = Cluster::start(1);
    let (node, nats) = (&cluster[0], &cluster.nats);
    let log = Log::begun_by(nats, || drop(node.deploy_file(topology("bulky")).set("cycles", 1).output().succeeds()));
    node.wait_until_it_is("bulky", "finished");
    let restart_damaged = || {
        node.stop(Signal::TERM).succeeds();
        let tables = fs::read_dir(cluster.dir().path("a/tenants/default/state/bulky/keyspaces/1/tables")).unwrap();
        let largest = tables.map(|entry| entry.unwrap().path()).max_by_key(|it| it.metadata().unwrap().len()).unwrap();
        let mut bytes = fs::read(&largest).unwrap();
        let within_the_data = bytes.len() / 3;
        bytes[within_the_data] ^= 1;
        fs::write(largest, bytes).unwrap();
        node.start_again();
    };
    // It reads every block.
    let back_up = || node.arashi(["backup", "backup.tar"]).output();

    restart_damaged();
    back_up().exits(1);
    node.wait_until("a whole backup", || back_up().exit.success());
    node.wait_for_answer("words", "7", r#"[["7",1]]"#);
    fs::remove_file(cluster.dir().path("backup.tar")).unwrap();

    restart_damaged();
    node.wait_for_answer("words", "7", r#"[["7",1]]"#);
    pages(nats, &log, "commits.>").for_each(|it| flip_a_bit(nats, BLOBS, &it));
    back_up().exits(1);
    let halted = node.wait_until_it_is("bulky", "halted");
    assert!(halted["reason"].as_str().unwrap().contains("state in NATS is damaged"), "{}", halted["reason"]);
}
