//! A topology that is spread over three nodes gives what a single server gives.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use arashi_tests::{services::*, *};

/// `relay` has a task on each node, so each grouping is tried from every node to every other.
const GROUPINGS: &str = r#"
name: spread
guarantee: ${guarantee}
plugins: { words: "${plugins}/words", faulty: "${plugins}/faulty", probes: "${fixtures}/probes" }
spouts:
  numbers: { use: probes/numbers, parallelism: 3, config: { count: 6000, partitions: 3, rows-per-call: 100 } }
  few: { use: probes/numbers, parallelism: 3, config: { count: 90, partitions: 3 } }
  text: { use: file, config: { path: text.txt } }
  addresses: { use: file, config: { path: addresses.txt } }
bolts:
  relay: { use: words/split, parallelism: 3, inputs: [{ from: numbers, fields: [line] }] }
  shuffle: { use: words/tag, parallelism: 5, inputs: [{ from: relay }] }
  none: { use: words/tag, parallelism: 5, inputs: [{ from: relay, grouping: none }] }
  local-or-shuffle: { use: words/tag, parallelism: 2, inputs: [{ from: relay, grouping: local-or-shuffle }] }
  fields: { use: words/tag, parallelism: 5, inputs: [{ from: relay, grouping: fields, by: [word] }] }
  all: { use: words/tag, parallelism: 4, inputs: [{ from: relay, grouping: all }] }
  global: { use: words/tag, parallelism: 3, inputs: [{ from: relay, grouping: global }] }
  route: { use: probes/route, parallelism: 3, inputs: [{ from: addresses }] }
  direct: { use: words/tag, parallelism: 5, inputs: [{ from: route, fields: [line], grouping: direct }] }
  split: { use: words/split, parallelism: 3, inputs: [{ from: text, fields: [line] }] }
  partial-key: { use: words/tag, parallelism: 6, inputs: [{ from: split, grouping: partial-key, by: [word] }] }
  count:
    { use: words/count, parallelism: 5, config: { emit: totals }, inputs: [{ from: split, grouping: fields, by: [word] }] }
  picky:
    use: faulty/misbehave
    parallelism: 3
    config: { when: "77", action: fail }
    inputs: [{ from: few, grouping: fields, by: [line] }]
  tags:
    use: file
    config: { path: tags.jsonl }
    inputs:
      [{ from: shuffle }, { from: none }, { from: local-or-shuffle }, { from: fields }, { from: all }, { from: global },
       { from: direct }, { from: partial-key }]
  totals: { use: file, config: { path: totals.jsonl }, inputs: [{ from: count }] }
  picked: { use: file, config: { path: picked.jsonl }, inputs: [{ from: picky }] }
"#;

const WINDOWS: &str = r#"
name: spread
guarantee: ${guarantee}
spouts:
  payments:
    use: file
    config: { path: payments.jsonl, follow: true, format: jsonl, fields: { at: timestamp, card: int, cents: int } }
    event-time: { field: at, lateness: 20s }
pipelines:
  tumbling:
    from: payments
    parallelism: 4
    steps: [{ group-by: [card] }, { window: { length: 1m } }, { aggregate: { use: sum, fields: [cents], as: cents } }]
  sliding:
    from: payments
    parallelism: 5
    steps: [{ group-by: [card] }, { window: { length: 3m, slide: 1m } }, { aggregate: { use: max, fields: [cents] } }]
  sessions:
    from: payments
    parallelism: 3
    steps: [{ group-by: [card] }, { window: { gap: 10s } }, { aggregate: { use: count } }]
  ranking:
    from: tumbling
    steps:
      - project: [card, cents]
      - window: { length: 1m }
      - aggregate: { use: top, fields: [cents], n: 3, keep: [card, cents] }
bolts:
  tumbled: { use: file, config: { path: tumbling.jsonl }, inputs: [{ from: tumbling }] }
  slid: { use: file, config: { path: sliding.jsonl }, inputs: [{ from: sliding }] }
  closed: { use: file, config: { path: sessions.jsonl }, inputs: [{ from: sessions }] }
  ranked: { use: file, config: { path: ranking.jsonl }, inputs: [{ from: ranking }] }
  too-late: { use: file, config: { path: late.jsonl }, inputs: [{ from: tumbling, stream: late }] }
"#;

const PAYMENT_MINUTES: u32 = 20;

/// A single server and a cluster, which are given the same work.
struct Both {
    single: Server,
    cluster: Cluster,
    /// Between the last node and NATS.
    wiretap: Wiretap,
}

impl Both {
    fn start() -> Self {
        let mut cluster = Cluster::start(2);
        let wiretap = Wiretap::new(&cluster.nats);
        cluster.add_as("c", cluster.serve("c", &wiretap.urls()));
        cluster.wait_until_up();
        Self { single: Server::start(), cluster, wiretap }
    }

    /// Deploys `yaml` for a new tenant of each, with these files. Gives what `outcome` finds, the single server's first.
    fn run<T>(&self, yaml: &str, guarantee: &str, files: &[(&str, String)], outcome: impl Fn(&Client) -> T) -> [T; 2] {
        let sent = Arc::new(AtomicUsize::new(0));
        let counted = Arc::clone(&sent);
        let _counting = self.wiretap.hold(move |message| {
            if message.is_sent && crate::faults::wire::is_frame(message) {
                counted.fetch_add(message.payload.len(), Ordering::Relaxed);
            }
            false
        });
        let places = [(&self.single, &[][..]), (&self.cluster[0], &["--node", "a", "--nodes", "3"])];
        let outcomes = places.map(|(server, placement)| {
            let tenant = server.tenant(guarantee, &[]);
            files.iter().for_each(|(name, content)| drop(tenant.write(name, content)));
            tenant.deploy(yaml).set("guarantee", guarantee).args(placement).output().succeeds();
            outcome(&tenant)
        });
        let sent = sent.load(Ordering::Relaxed);
        assert!(sent > 20_000, "under {guarantee} the last node sent {sent} bytes, so it had no share of the work");
        outcomes
    }
}

fn rows_in(tenant: &Client, name: &str) -> Vec<String> {
    sorted(tenant.rows(&format!("{name}.jsonl")).iter().map(Value::to_string))
}

#[test]
#[ignore = "needs nats-server"]
fn every_grouping_gives_the_same_under_every_guarantee() {
    let (both, text) = (Both::start(), prose(3, 1000));
    let files = [("text.txt", text.clone()), ("addresses.txt", lines((0..600).map(|n| format!("direct {}", n % 5))))];
    for guarantee in GUARANTEES {
        let [single, spread] = both.run(GROUPINGS, guarantee, &files, |tenant| {
            tenant.wait_until_it_is("spread", "finished");
            let letters = tenant.get("/v1/topologies/spread/dead-letters").json()["letters"].take();
            let brief = |letter: &Value| ["component", "task", "values", "attempts"].map(|key| letter[key].to_string());
            let letters = Vec::from_iter(letters.as_array().unwrap().iter().map(brief));
            (tenant.rows("tags.jsonl"), tenant.rows("totals.jsonl"), rows_in(tenant, "picked"), letters)
        });
        let receipts = |grouping: &str| [&single.0, &spread.0].map(|tags| tags.with("component", grouping));
        for grouping in ["fields", "all", "global", "direct"] {
            let [single, spread] = receipts(grouping).map(|rows| rows.pairs("word", "task"));
            assert!(!single.is_empty());
            assert_same_items(spread, single, &format!("{grouping} under {guarantee}"));
        }
        for (grouping, tasks) in [("shuffle", 5), ("none", 5), ("local-or-shuffle", 2), ("partial-key", 6)] {
            let ([single, spread], context) = (receipts(grouping), format!("{grouping} under {guarantee}"));
            assert_same_items(spread.texts("word"), single.texts("word"), &context);
            assert_eq!(BTreeSet::from_iter(spread.ints("task")).len(), tasks, "{context} left a task idle");
        }
        let mut tasks_by_word = BTreeMap::<_, BTreeSet<_>>::new();
        for (word, task) in receipts("partial-key")[1].pairs("word", "task") {
            tasks_by_word.entry(word).or_default().insert(task);
        }
        assert_eq!(tasks_by_word.values().map(BTreeSet::len).max(), Some(2), "partial-key under {guarantee}");
        assert_same_items(spread.1.pairs("word", "count"), count_words(&text), guarantee);
        assert_eq!((spread.2.len(), spread.3.len()), (89, usize::from(guarantee != "best-effort")), "{guarantee}");
        assert_eq!((spread.2, spread.3), (single.2, single.3), "failures under {guarantee}");
    }
}

fn payment(second: u32, card: u32, cents: u32) -> Value {
    json!({ "at": format!("2020-01-01T00:{:02}:{:02}Z", second / 60, second % 60), "card": card, "cents": cents })
}

/// The input never ends, so only watermarks that have crossed the nodes can close a window.
#[test]
#[ignore = "needs nats-server"]
fn watermarks_close_the_same_windows_under_every_guarantee() {
    const END: u32 = PAYMENT_MINUTES * 60;
    const WINDOWED: [&str; 4] = ["tumbling", "sliding", "sessions", "ranking"];
    let (both, mut rng) = (Both::start(), fastrand::Rng::with_seed(11));
    let shaken = |n: u32| payment((n / 5 + rng.u32(..15)).min(END - 1), rng.u32(..60), rng.u32(..10_000));
    let payments = lines((0..END * 5).map(shaken).chain([payment(END + 600, 0, 0), payment(END + 601, 0, 0)]));
    let files = [("payments.jsonl", payments)];

    // The end of the input closes every window, and shows how many there are but for those of the last two payments.
    let dir = Scratch::new();
    dir.write("payments.jsonl", lines(files[0].1.lines().take(END as usize * 5)));
    dir.run(&WINDOWS.replace("follow: true, ", "")).set("guarantee", "exactly-once").output().succeeds();
    let windows = WINDOWED.map(|name| dir.rows(&format!("{name}.jsonl")).len());
    assert_eq!(windows[3], 3 * PAYMENT_MINUTES as usize);

    for guarantee in GUARANTEES {
        let [single, spread] = both.run(WINDOWS, guarantee, &files, |tenant| {
            for (name, count) in WINDOWED.into_iter().zip(windows) {
                tenant.wait_until(&format!("{count} rows of {name}"), || rows_in(tenant, name).len() >= count);
            }
            tenant.append("payments.jsonl", lines((0..60).map(|card| payment(30, card, 1))));
            tenant.wait_until("the late payments", || rows_in(tenant, "late").len() >= 60);
            tenant.ok(["deactivate", "spread"]);
            let tagged = |name| rows_in(tenant, name).into_iter().map(move |row| (name, row));
            Vec::from_iter(WINDOWED.into_iter().chain(["late"]).flat_map(tagged))
        });
        assert_same_items(spread, single, guarantee);
    }
}
