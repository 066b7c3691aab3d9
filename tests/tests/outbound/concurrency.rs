//! `concurrency` on a stateless bolt.

use std::sync::{Arc, Condvar, Mutex};

use arashi_tests::{GUARANTEES, Scratch, Server, lines, sorted};

use crate::{
    fetching,
    service::{Service, reply},
};

fn orders(service: &Service, count: usize) -> Vec<String> {
    (0..count).map(|number| format!("GET {}", service.url(&format!("/{number}")))).collect()
}

fn answers(numbers: impl Iterator<Item = usize>) -> Vec<String> {
    numbers.map(|number| format!("200 /{number}")).collect()
}

/// Answers slowly until it has had `wanted` requests at once. It keeps the most that it has had.
fn crowded(wanted: usize) -> (Service, impl Fn() -> usize) {
    let crowd = Arc::new((Mutex::new((0, 0)), Condvar::new()));
    let seen = crowd.clone();
    let service = Service::start(move |request| {
        let mut counts = crowd.0.lock().unwrap();
        *counts = (counts.0 + 1, counts.1.max(counts.0 + 1));
        crowd.1.notify_all();
        let patience = std::time::Duration::from_millis(fastrand::u64(50..250));
        crowd.1.wait_timeout_while(counts, patience, |(_, most)| *most < wanted).unwrap().0.0 -= 1;
        reply(200, &request.path)
    });
    (service, move || seen.0.lock().unwrap().1)
}

#[test]
fn rows_wait_together_and_keep_their_order() {
    for guarantee in GUARANTEES {
        let (service, most_at_once) = crowded(16);
        let yaml = fetching("127.0.0.1", "concurrency: 16") + &format!("guarantee: {guarantee}\n");
        let ended = Scratch::new().run(&yaml).feed(lines(orders(&service, 500))).succeeds();
        assert_eq!(ended.rows().texts("line"), answers(0..500), "{guarantee}");
        assert_eq!((most_at_once(), service.paths().len()), (16, 500), "{guarantee}");
    }
}

#[test]
fn a_pipelines_function_can_have_it_too() {
    let (service, most_at_once) = crowded(8);
    let yaml = r#"name: piped
plugins: { fetch: { path: "${fixtures}/fetch", hosts: [127.0.0.1] } }
spouts: { orders: { use: stdin } }
pipelines: { sent: { from: orders, steps: [{ each: { use: fetch/send, as: [answer], concurrency: 8 } }] } }
bolts: { out: { use: stdout, inputs: [{ from: sent }] } }
"#;
    let rows = Scratch::new().run(yaml).feed(lines(orders(&service, 200))).succeeds().rows();
    assert_eq!((rows.texts("line"), rows.texts("answer")), (orders(&service, 200), answers(0..200)));
    assert_eq!(most_at_once(), 8);
}

#[test]
fn a_row_that_fails_or_crashes_has_no_neighbour_sent_again() {
    for guarantee in ["at-least-once", "exactly-once"] {
        let (scratch, service) = (Scratch::new(), Service::start(|request| reply(200, &request.path)));
        let mut orders = orders(&service, 300);
        let bad = [(3, "retry"), (4, "panic"), (9, "invalid"), (20, "retry"), (150, "panic"), (299, "retry")];
        bad.iter().for_each(|&(at, order)| orders[at] = format!("{order} {at}"));
        let yaml = fetching("127.0.0.1", "concurrency: 8") + &format!("guarantee: {guarantee}\n");
        let ended = scratch.run(&yaml).dead_letters().feed(lines(&orders)).exits(3);
        let restarts = ended.summary().0["components"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|it| it["restarts"].as_u64())
            .sum::<u64>();
        assert!(
            (6..=12).contains(&restarts),
            "each of six attempts crashes a fresh instance, and perhaps a used one: {restarts}"
        );

        let good = || (0..300).filter(|number| bad.iter().all(|(at, _)| at != number));
        assert_eq!(ended.rows().texts("line"), answers(good()), "{guarantee}");
        assert_eq!(sorted(service.paths()), sorted(good().map(|number| format!("/{number}"))), "{guarantee}");
        let letters = scratch.dead_letters().0.into_iter();
        let letters = letters.map(|it| (it["values"]["line"].as_str().unwrap().to_owned(), it["attempts"].as_u64()));
        let expected = bad.map(|(at, order)| (orders[at].clone(), Some(if order == "invalid" { 1 } else { 3 })));
        assert_eq!(sorted(letters), sorted(expected), "{guarantee}");
    }
}

#[test]
fn every_instance_is_finished() {
    let (service, _) = crowded(4);
    let yaml = fetching("127.0.0.1", "concurrency: 4, config: { counts-at-finish: true }");
    let rows = Scratch::new().run(&yaml).feed(lines(orders(&service, 100))).succeeds().rows().texts("line");
    let counts: Vec<usize> = rows[100..].iter().map(|count| count.parse().unwrap()).collect();
    assert_eq!((counts.len(), counts.iter().sum()), (4, 100));
}

#[test]
fn instances_stop_at_half_of_the_memory_quota() {
    let (server, (service, most_at_once)) = (Server::start(), crowded(usize::MAX));
    let tenant = server.tenant("acme", &["--allow-host", "127.0.0.1", "--memory", "48MiB"]);
    tenant.write("orders", lines(orders(&service, 100)));
    tenant.deploy(&crate::grants::on_files(&fetching("127.0.0.1", "concurrency: 512"))).output().succeeds();
    tenant.wait_until_it_is("fetching", "finished");
    assert_eq!(tenant.rows("out").texts("line"), answers(0..100));
    assert!((2..24).contains(&most_at_once()), "{}", most_at_once());
}

#[test]
fn it_is_refused_where_an_instance_remembers_anything() {
    let yaml = r#"name: refused
plugins: { words: "${plugins}/words", faulty: "${plugins}/faulty" }
spouts: { in: { use: words/random-words } }
bolts:
  count: { use: words/count, concurrency: 2, inputs: [{ from: in }] }
  hold: { use: faulty/misbehave, concurrency: 2, config: { when: a, action: forget }, inputs: [{ from: in, fields: [word] }] }
  split: { use: words/split, concurrency: 513, inputs: [{ from: in }] }
  out: { use: stdout, concurrency: 2, inputs: [{ from: in }] }
"#;
    let problems = ["`words/count` keeps state", "holds tuples", "from 1 to 512", "`stdout` is not a bolt"];
    Scratch::new().on_yaml("validate", yaml).output().exits(2).says(&problems);
}
