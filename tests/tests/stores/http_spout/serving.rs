//! Under `arashi serve`.

use std::{
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    thread,
};

use arashi_tests::*;

use super::{NUMBERS, Reply, assert_answer, keyed, try_post};
use crate::numbered;

const ROUTE: &str = "/v1/topologies/intake/spouts/in";

fn post(client: &Client, headers: &str, body: &str) -> Reply {
    try_post(&(client.url() + ROUTE), &format!("Authorization: Bearer {}\r\n{headers}", client.token), body).unwrap()
}

#[test]
fn a_sender_may_only_post_and_hears_why_a_topology_takes_nothing() {
    let server = Server::start();
    let owner = server.tenant("shop", &[]);
    owner.deploy(NUMBERS).output().succeeds();
    let (sender, body) = (owner.with_role("ingest"), numbered(0..1));
    assert_eq!([&sender, &owner.with_role("deploy")].map(|client| client.post(ROUTE, &body).status), [200, 200]);
    assert_eq!([owner.with_role("read").post(ROUTE, &body).status, sender.get("/v1/topologies").status], [403, 403]);
    assert_eq!(server.post(ROUTE, &body).status, 404);
    assert!(!owner.get("/v1/audit").body.contains("spouts"));

    owner.ok(["deactivate", "intake"]);
    let refused = post(&sender, "", &body);
    assert_answer(&refused.answer, 503, "is inactive");
    assert!(refused.head.contains("retry-after"));
    owner.deploy(&format!("{NUMBERS}dead-letter-streak: 1")).output().succeeds();
    owner.ok(["activate", "intake"]);
    assert_answer(&sender.post(ROUTE, numbered(1..2) + "{}"), 504, "same Idempotency-Key");
    owner.wait_until_it_is("intake", "halted");
    assert_answer(&sender.post(ROUTE, &body), 503, "has halted");
    assert_eq!(owner.rows("out.jsonl").ints("n"), [0, 0]);
}

#[test]
fn keys_hold_and_nothing_is_lost_across_upgrades() {
    let server = Server::start();
    let owner = server.tenant("shop", &[]);
    owner.deploy(NUMBERS).output().succeeds();
    let is_upgrading = AtomicBool::new(true);
    let send = |n: i64| {
        owner.wait_for("an answer", || {
            let answer = post(&owner, &keyed(n), &numbered(n..n + 1)).answer;
            assert!([200, 429, 503, 504].contains(&answer.status), "{answer:?}");
            (answer.status == 200).then(|| answer.json())
        })
    };
    send(0);
    let sent = thread::scope(|scope| {
        let sender =
            scope.spawn(|| (1..).take_while(|_| is_upgrading.load(SeqCst)).map(send).fold(1, |sent: i64, _| sent + 1));
        let upgrades = ["1MiB", "2MiB", "3MiB"].map(|size| owner.deploy(NUMBERS).set("size", size).output());
        is_upgrading.store(false, SeqCst);
        upgrades.into_iter().for_each(|ended| drop(ended.succeeds()));
        sender.join().unwrap()
    });
    assert_eq!([send(0)["duplicate"].take(), send(sent - 1)["duplicate"].take()], [true, true]);
    owner.ok(["deactivate", "intake"]);
    assert_eq!(owner.rows("out.jsonl").ints("n"), Vec::from_iter(0..sent));
}

#[test]
fn a_body_counts_against_the_memory_quota_before_it_is_read() {
    let server = Server::start();
    let owner = server.tenant("shop", &["--memory", "16MiB"]);
    owner.deploy(NUMBERS).set("size", "64MiB").output().succeeds();
    let announced = format!("Authorization: Bearer {}\r\nContent-Length: 20000000\r\n", owner.token);
    assert_answer(&try_post(&(owner.url() + ROUTE), &announced, "").unwrap().answer, 429, "memory quota of 16 MiB");
    assert_eq!(owner.post(ROUTE, numbered(0..10_000)).status, 200);
}
