//! `releases.yaml` on a server: a stream with no end, until a test gives it one and checks all that it did.

use std::{
    fs::{self, File},
    io::{Read, Seek, SeekFrom},
    path::PathBuf,
};

use arashi_tests::*;

use super::crafted;

pub const NAME: &str = "releases";
const NUMBERS: &str = "numbers.jsonl";

pub struct Stream {
    pub client: Client,
    pub probes: PathBuf,
}

impl Stream {
    /// Deploys release 0, and waits for its rows.
    pub fn start(client: &Client) -> Self {
        let probes = client.write("probes.wasm", crafted::fixture(client, "probes"));
        let stream = Self { client: client.clone(), probes };
        stream.deploy(0).output().succeeds();
        stream.wait_for_more();
        stream
    }

    pub fn deploy(&self, release: i64) -> Invocation {
        let deploy = self.client.deploy_file(topology(NAME)).set("probes", self.probes.display());
        deploy.set("folder", self.client.path("").display()).set("release", release)
    }

    pub fn status(&self) -> Status {
        self.client.status(NAME)
    }

    /// Waits for rows beyond those that there are now, and returns the release that the newest went through.
    pub fn wait_for_more(&self) -> i64 {
        const TAIL: u64 = 256;
        let path = self.client.path(NUMBERS);
        let length = || fs::metadata(&path).map_or(0, |file| file.len());
        let before = length();
        self.client.wait_for("the stream to go on", || {
            let status = self.status();
            assert_ne!(status["status"], "halted", "{}", status.0);
            let start = length().checked_sub(TAIL).filter(|start| *start >= before)?;
            let (mut file, mut tail) = (File::open(&path).ok()?, String::new());
            file.seek(SeekFrom::Start(start)).and_then(|_| file.read_to_string(&mut tail)).ok()?;
            Rows::parse(tail.split_once('\n')?.1).ints("release").pop()
        })
    }

    /// Lets every partition run to one end, and checks both files and the query.
    pub fn end_and_check(&self) {
        self.client.ok(["deactivate", NAME, "--grace", "5m"]);
        let count = self.client.rows(NUMBERS).ints("number").into_iter().max().expect("there are rows") + 100;
        self.deploy(-1).set("count", count).set("rows", 1000).set("pause", 0).output().succeeds();
        self.client.wait_until_it_is(NAME, "finished");

        assert_same_items(self.client.rows(NUMBERS).ints("number"), 0..count, "numbers");
        let running_counts = (0..count).map(|number| ((number % 10).to_string(), number / 10 + 1));
        assert_same_items(self.client.rows("counts.jsonl").pairs("word", "count"), running_counts, "running counts");
        for digit in 0..10 {
            let sum: i64 = (digit..count).step_by(10).sum();
            assert_eq!(self.client.post("/drpc/sum", digit.to_string()).json(), json!([[sum]]), "the sum for {digit}");
        }
    }
}
