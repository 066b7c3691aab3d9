//! The topologies that run through every fault, and what they must show.

use arashi_tests::{services::Kafka, *};

use super::feed::{Feed, MARKS};

/// The two batches of the Trident example's cycle.
const BATCHES: [&str; 2] = [
    "the cow jumped over the moon the man went to the store and bought some candy four score and seven years ago",
    "how many apples can you eat to be or not to be the person",
];
/// Some of the numbers that `bulky.yaml` counts.
const NUMBERS: &str = "0 1 20000 40000 60000 79999";

pub const SPREAD_COUNT: Workload = Workload { tenant: "spread-count", kind: Kind::KafkaCount, nodes: 3 };
pub const LONE_COUNT: Workload = Workload { tenant: "lone-count", kind: Kind::KafkaCount, nodes: 1 };
pub const SPREAD_TRIDENT: Workload = Workload { tenant: "spread-trident", kind: Kind::Trident, nodes: 3 };
pub const LONE_TRIDENT: Workload = Workload { tenant: "lone-trident", kind: Kind::Trident, nodes: 1 };
pub const BULKY: Workload = Workload { tenant: "bulky", kind: Kind::Bulky, nodes: 1 };
pub const ALL: &[Workload] = &[SPREAD_COUNT, LONE_COUNT, SPREAD_TRIDENT, LONE_TRIDENT];

/// The one topology of a tenant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Workload {
    pub tenant: &'static str,
    kind: Kind,
    pub nodes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    KafkaCount,
    Trident,
    Bulky,
}

impl Workload {
    pub fn topology(self) -> &'static str {
        match self.kind {
            Kind::KafkaCount => "kafka-word-count",
            Kind::Trident => "trident-word-count",
            Kind::Bulky => "bulky",
        }
    }

    /// It reads the feed. The others go through their own rows in cycles, for as long as they are told to.
    pub fn is_fed(self) -> bool {
        self.kind == Kind::KafkaCount
    }

    pub fn deploy(self, admin: &Client, feed: &Feed) {
        let client = admin.in_tenant(self.tenant);
        match self.kind {
            Kind::KafkaCount => {
                let (kafka, output) = (Kafka::shared(), self.output(feed));
                kafka.create_topic(&output, 1, &[]);
                admin.ok(["tenant", "create", self.tenant, "--allow-host", &kafka.address()]);
                let deploy = self.placed(client.deploy_file(topology(self.topology()))).set("kafka", kafka.address());
                deploy.set("input", &feed.topic).set("output", output).output().succeeds();
            }
            // Their spouts never wait, and would take the whole machine.
            Kind::Trident | Kind::Bulky => {
                let cores = if self.kind == Kind::Bulky { "0.5" } else { "0.1" };
                admin.ok(["tenant", "create", self.tenant, "--cpu", cores]);
                self.deploy_cycles(&client, "forever");
            }
        }
    }

    /// What the watcher asks the query `words`.
    pub fn question(self) -> String {
        match self.kind {
            Kind::KafkaCount => MARKS.to_owned(),
            Kind::Trident => lines(count_words(&BATCHES.join(" ")).keys()),
            Kind::Bulky => NUMBERS.to_owned(),
        }
    }

    /// How far the answer to that question has come. With none, no single commit could have given it.
    pub fn progress(self, answer: &Value) -> Option<i64> {
        match self.kind {
            Kind::KafkaCount | Kind::Bulky => {
                let counts = Vec::from_iter(counts_in(answer).into_values());
                let first = counts.first().copied();
                first.map_or(Some(0), |first| {
                    (counts == vec![first; self.question().split(' ').count()]).then_some(first)
                })
            }
            Kind::Trident => {
                let (sum, [first, second]) = (answer[0][0].as_i64()?, words_in_batches());
                [0, first].contains(&(sum % (first + second))).then_some(sum)
            }
        }
    }

    /// Brings the input to an end for a moment, and checks the count of every word.
    #[track_caller]
    pub fn assert_exact(self, admin: &Client, feed: &Feed, after: &str) {
        let (client, context) = (admin.in_tenant(self.tenant), format!("{} after {after}", self.tenant));
        match self.kind {
            Kind::KafkaCount => {
                let written = feed.hold();
                let lines_written = written.get("#1").copied();
                wait_until(&format!("{context} to reach line {lines_written:?}"), || {
                    self.progress(&ask(&client, MARKS)) >= lines_written
                });
                assert_same_items(counts_in(&ask(&client, &lines(written.keys()))), written.clone(), &context);
            }
            Kind::Trident => {
                let cycles = self.end_soon(&client, words_in_batches().iter().sum());
                for (word, times) in count_words(&BATCHES.join(" ")) {
                    assert_eq!(ask(&client, &word), json!([[times * cycles]]), "`{word}` in {context}");
                }
                self.deploy_cycles(&client, "forever");
            }
            Kind::Bulky => {
                let cycles = self.end_soon(&client, 1);
                let expected = (0..80_000).map(|number| (number.to_string(), cycles));
                assert_same_items(counts_in(&ask(&client, &lines(0..80_000))), expected, &context);
                self.deploy_cycles(&client, "forever");
            }
        }
    }

    /// Gives the number of cycles after which it has finished. The spout's position is stored apart from the counts,
    /// so they agree with that number only if nothing was ever lost or repeated.
    fn end_soon(self, client: &Client, progress_per_cycle: i64) -> i64 {
        settled(client.arashi(["deactivate", self.topology()]));
        let progress = self.progress(&ask(client, &self.question())).expect("an answer is of one commit");
        let cycles = progress / progress_per_cycle + 3;
        self.deploy_cycles(client, &cycles.to_string());
        let what = format!("{} to finish", self.tenant);
        wait_until(&what, || self.status(client).is_some_and(|now| now["status"] == "finished"));
        cycles
    }

    /// The sink has given each count of each word once.
    #[track_caller]
    pub fn assert_output_exact(self, feed: &Feed) {
        if self.is_fed() {
            let written = feed.hold();
            let record = |word: &String, count| format!(r#"{{"word":"{word}","count":{count}}}"#);
            let expected = written.iter().flat_map(|(word, &last)| (1..=last).map(move |count| record(word, count)));
            let expected = Vec::from_iter(expected);
            let read = || Some(Kafka::shared().values(&self.output(feed))).filter(|read| read.len() >= expected.len());
            assert_same_items(wait_for("the last counts to be delivered", read), expected, self.tenant);
        }
    }

    /// With none, the node cannot tell just now.
    #[track_caller]
    pub fn status(self, admin: &Client) -> Option<Status> {
        let path = format!("/v1/topologies/{}", self.topology());
        let answer = admin.in_tenant(self.tenant).try_request("GET", &path, "").filter(|it| it.status == 200)?;
        assert!(answer.json()["status"] != "halted", "{} has halted: {}", self.tenant, answer.body);
        Some(Status(answer.json()))
    }

    fn deploy_cycles(self, client: &Client, cycles: &str) {
        let file = match self.kind {
            Kind::Trident => repository("plugins/words/trident-word-count.yaml"),
            _ => topology(self.topology()),
        };
        settled(self.placed(client.deploy_file(file)).set("cycles", cycles));
    }

    fn placed(self, deploy: Invocation) -> Invocation {
        deploy.args(["--nodes", &self.nodes.to_string()])
    }

    fn output(self, feed: &Feed) -> String {
        format!("{}-{}", feed.topic, self.tenant)
    }
}

fn words_in_batches() -> [i64; 2] {
    BATCHES.map(|batch| batch.split(' ').count() as i64)
}

fn counts_in(answer: &Value) -> Counts {
    Counts::from_iter(serde_json::from_value::<Vec<(String, i64)>>(answer.clone()).unwrap())
}

#[track_caller]
fn ask(client: &Client, words: &str) -> Value {
    let answer = || client.try_request("POST", "/drpc/words", words).filter(|answer| answer.status == 200);
    wait_for("an answer", answer).json()
}

/// A command may be turned away while its topology moves, and is then given again.
#[track_caller]
fn settled(command: Invocation) {
    let mut last = None;
    wait_until("a command to succeed", || {
        let ended = command.output();
        if !ended.exit.success() && last.replace(ended.stderr.clone()).as_ref() != Some(&ended.stderr) {
            eprintln!("a command was turned away: {}", ended.stderr);
        }
        ended.exit.success()
    });
}
