//! The NATS servers under a cluster of nodes, set up as the manual asks.

use std::{env, ops::Deref, path::Path};

use async_nats::jetstream;
use futures_util::TryStreamExt;
use serde_json::{Value, json};

use super::{Machine, Nats, free_port};
use crate::{wait_for, wait_until};

/// Derefs to its servers, whose names are `nats-0`, `nats-1` and so on. They do not tell clients of each other, so a
/// client that is given a detour keeps to it.
pub struct NatsCluster(Vec<Nats>);

impl NatsCluster {
    /// On loopback.
    #[track_caller]
    pub fn start(servers: usize) -> Self {
        Self::start_under(&env::temp_dir(), servers)
    }

    /// With their files in `parent`, for when it matters which disk they sync.
    #[track_caller]
    pub fn start_under(parent: &Path, servers: usize) -> Self {
        Self::start_in(parent, &vec![None; servers])
    }

    /// One on each machine. Tests reach them on loopback all the same.
    #[track_caller]
    pub fn start_on(machines: &[Machine]) -> Self {
        Self::start_in(&env::temp_dir(), &Vec::from_iter(machines.iter().map(Some)))
    }

    #[track_caller]
    fn start_in(parent: &Path, places: &[Option<&Machine>]) -> Self {
        let route = |place: &Option<&Machine>| format!("{}:{}", place.map_or("127.0.0.1", Machine::host), free_port());
        let routes = Vec::from_iter(places.iter().map(route));
        let urls = json!(Vec::from_iter(routes.iter().map(|route| format!("nats://{route}"))));
        let start = |(index, (place, route)): (usize, (&Option<&Machine>, &String))| {
            let mut settings = format!("server_name: nats-{index}\n");
            if places.len() > 1 {
                settings += &format!("cluster {{ name: test, listen: {route}, routes: {urls}, no_advertise: true }}");
            }
            Nats::start_synced(*place, parent, &settings)
        };
        let cluster = Self(places.iter().zip(&routes).enumerate().map(start).collect());
        cluster.wait_until_ready();
        cluster
    }

    /// For `--cluster`.
    pub fn urls(&self) -> String {
        Vec::from_iter(self.iter().map(|server| format!("nats://{}", server.address()))).join(",")
    }

    /// Waits until JetStream has a leader that knows every server.
    #[track_caller]
    pub fn wait_until_ready(&self) {
        let config = json!({ "name": "ready", "num_replicas": self.len(), "storage": "memory" });
        wait_until("JetStream to be ready", || self.ask("STREAM.CREATE.ready", &config).is_some());
        wait_until("JetStream to drop a stream", || {
            self.ask("STREAM.DELETE.ready", &json!({}));
            self.ask("STREAM.NAMES", &json!({})).is_some_and(|names| !names.to_string().contains("\"ready\""))
        });
    }

    #[track_caller]
    pub fn streams(&self) -> Vec<String> {
        let names = async |context: jetstream::Context| Ok(context.stream_names().try_collect().await?);
        wait_for("the names of the streams", || self.iter().find_map(|server| server.attempt(names).ok()))
    }

    /// The index of the server that leads a stream.
    #[track_caller]
    pub fn leader(&self, stream: &str) -> usize {
        wait_for(&format!("`{stream}` to have a leader"), || {
            let info = self.ask(&format!("STREAM.INFO.{stream}"), &json!({}))?;
            info["cluster"]["leader"].as_str()?.strip_prefix("nats-")?.parse().ok()
        })
    }

    /// Makes the server at `index` lead a stream.
    #[track_caller]
    pub fn elect(&self, stream: &str, index: usize) {
        let wish = json!({ "placement": { "preferred": format!("nats-{index}") } });
        wait_until(&format!("nats-{index} to lead `{stream}`"), || {
            let leads = self.leader(stream) == index;
            if !leads {
                self.ask(&format!("STREAM.LEADER.STEPDOWN.{stream}"), &wish);
            }
            leads
        });
    }

    /// The first answer of JetStream's API that is not an error.
    pub fn ask(&self, subject: &str, request: &Value) -> Option<Value> {
        let ask = async |context: jetstream::Context| Ok(context.request(subject.to_owned(), request).await?);
        self.iter().find_map(|server| server.attempt::<Value>(ask).ok().filter(|answer| answer["error"].is_null()))
    }
}

impl Deref for NatsCluster {
    type Target = [Nats];

    fn deref(&self) -> &[Nats] {
        &self.0
    }
}
