//! Deploying topologies, and changing their status.
//!
//! | Route | Role | Body | Answer |
//! | --- | --- | --- | --- |
//! | `GET /v1/topologies` | read | | [`TopologyList`] |
//! | `POST /v1/topologies` | deploy | [`Deploy`] | [`Deployed`] |
//! | `GET /v1/topologies/{name}` | read | | [`TopologyStatus`] |
//! | `GET /v1/topologies/{name}/revisions` | read | | [`RevisionList`] |
//! | `POST /v1/topologies/{name}/rollback` | deploy | [`Rollback`] | [`Deployed`] |
//! | `POST /v1/topologies/{name}/rebalance` | deploy | [`Rebalance`] | [`Deployed`] |
//! | `POST /v1/topologies/{name}/activate` | deploy | | [`TopologyStatus`] |
//! | `POST /v1/topologies/{name}/deactivate` | deploy | [`Deactivate`] | [`TopologyStatus`] |
//! | `POST /v1/topologies/{name}/kill` | deploy | [`Kill`] | [`TopologyStatus`] |

use std::{collections::BTreeMap, fmt};

use arashi_engine::ComponentStatus;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A new topology, or a new revision of the one that the file names.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Deploy {
    pub source: TopologySource,
    /// Leaves it stopped, until it is activated.
    #[serde(default)]
    pub inactive: bool,
    /// In a cluster, the node that must have it. One that uses files needs this.
    #[serde(default)]
    pub node: Option<String>,
    /// In a cluster, how many nodes its tasks are spread over. The default goes by their number.
    #[serde(default)]
    pub nodes: Option<u32>,
    #[serde(default)]
    pub options: SwitchOptions,
}

/// A topology file, with all that it takes to read it again.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TopologySource {
    /// The file's name, as reports should show it.
    pub file: String,
    pub text: String,
    /// The values of placeholders.
    pub sets: BTreeMap<String, String>,
    /// The absolute path that paths written in the file are relative to.
    pub folder: String,
    /// The absolute path that paths in `sets` are relative to.
    pub working_folder: String,
    /// The hash of an uploaded component, for each name under `plugins:`.
    pub plugins: BTreeMap<String, String>,
}

/// How to go from one revision to another.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SwitchOptions {
    /// Checks and shows the change, and does not make it.
    pub dry_run: bool,
    /// The new name for each old name of a state or component.
    pub rename: BTreeMap<String, String>,
    /// States, or components, whose stored data is to be deleted.
    pub drop: Vec<String>,
    /// How long a drain may take before the topology is stopped where it stands. The default is 5,000.
    pub grace_ms: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rollback {
    /// The default is the revision that the current one replaced.
    pub revision: Option<u64>,
    pub options: SwitchOptions,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rebalance {
    /// The tasks for each spout, bolt, pipeline or `PIPELINE.STEP` that is to change.
    pub parallelism: BTreeMap<String, usize>,
    #[serde(default)]
    pub options: SwitchOptions,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Deactivate {
    /// How long the drain may take before the topology is stopped where it stands. The default is 5,000.
    pub grace_ms: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Kill {
    /// Deletes its state, dead letters and revisions too.
    pub delete_state: bool,
    /// How long the drain may take before the topology is stopped where it stands. The default is 5,000.
    pub grace_ms: Option<u64>,
}

/// What a deploy, rollback or rebalance did or, in a dry run, would do.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Deployed {
    pub name: String,
    pub revision: u64,
    /// The revision that was current before, if there was one.
    pub previous_revision: Option<u64>,
    pub dry_run: bool,
    pub status: Phase,
    pub guarantee: String,
    pub changes: Vec<Change>,
    /// What is allowed, but may surprise.
    pub notes: Vec<String>,
    /// From asking the old revision to stop reading until the new one had started, if one was running.
    pub paused_ms: Option<u64>,
}

/// One difference between two revisions. With no `from` it is added, and with no `to` it is removed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Change {
    pub kind: ChangeKind,
    pub name: String,
    pub from: Option<String>,
    pub to: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ChangeKind {
    Plugin,
    Setting,
    Component,
    /// A key of a component's `config`.
    Config,
    Wiring,
    Parallelism,
    State,
    Query,
    /// `to` is the new name.
    Rename,
    Drop,
}

/// As one line: `+ state count/total: int under the key (text)`.
impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, name) = (format!("{:?}", self.kind).to_lowercase(), &self.name);
        match (self.kind, &self.from, &self.to) {
            (ChangeKind::Rename, _, Some(to)) => write!(f, "~ rename {name} to {to}"),
            (_, None, None) => write!(f, "- {kind} {name}"),
            (_, None, Some(to)) => write!(f, "+ {kind} {name}: {to}"),
            (_, Some(from), None) => write!(f, "- {kind} {name}: {from}"),
            (_, Some(from), Some(to)) => write!(f, "~ {kind} {name}: {from} => {to}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    /// It is being loaded, or its tasks are opening.
    Starting,
    Active,
    /// It has stopped reading, and is letting what is in flight through.
    Draining,
    Inactive,
    /// Its input ended.
    Finished,
    /// It could not go on. Its `reason` says why.
    Halted,
    /// It is stopped and answers no queries. Its state is kept.
    Killed,
    /// It is gone, with its state. Only the answer to a kill says this.
    Deleted,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TopologyList {
    pub topologies: Vec<TopologySummary>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TopologySummary {
    pub name: String,
    pub status: Phase,
    /// Why it halted.
    pub reason: Option<String>,
    /// What it is waiting for, each with the component that waits.
    pub waiting: Vec<String>,
    pub revision: u64,
    /// When the revision was made, in RFC 3339.
    pub deployed_at: String,
    pub guarantee: String,
    pub tasks: usize,
    pub queries: Vec<String>,
    /// In a cluster, the nodes that run it. The first is its owner.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<String>,
}

/// Its counts are those of its latest run, which a restart, an activation or a new revision begins.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TopologyStatus {
    #[serde(flatten)]
    pub summary: TopologySummary,
    pub commits: u64,
    /// The newest epoch that is committed.
    pub epoch: u64,
    pub components: Vec<ComponentCounts>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct ComponentCounts {
    pub name: String,
    pub tasks: usize,
    /// Tuples that it dealt with.
    pub executed: u64,
    pub emitted: u64,
    /// Trees of its own that were completed.
    pub acked: u64,
    /// Attempts that failed here, timeouts included.
    pub failed: u64,
    /// Roots of its own that were sent again.
    pub replayed: u64,
    pub late: u64,
    pub dead_letters: u64,
    /// Tuples given up on under `best-effort`.
    pub dropped: u64,
    /// Instances that were replaced.
    pub restarts: u64,
    pub last_restart_reason: Option<String>,
    pub log_lines_left_out: u64,
    /// What its plugin measures for itself, by name: `{"counter": N}`, `{"gauge": N}` or `{"histogram": {…}}`.
    #[schema(value_type = Object)]
    pub metrics: BTreeMap<String, arashi_model::Reading>,
}

impl From<ComponentStatus> for ComponentCounts {
    fn from(status: ComponentStatus) -> Self {
        Self {
            name: status.name,
            tasks: status.tasks,
            executed: status.executed,
            emitted: status.emitted,
            acked: status.acked,
            failed: status.failed,
            replayed: status.replayed,
            late: status.late,
            dead_letters: status.dead_letters,
            dropped: status.dropped,
            restarts: status.restarts,
            last_restart_reason: status.last_restart_reason,
            log_lines_left_out: status.log_lines_left_out,
            metrics: status.metrics,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RevisionList {
    pub revisions: Vec<RevisionSummary>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RevisionSummary {
    pub revision: u64,
    pub current: bool,
    /// The revision that it replaced.
    pub previous_revision: Option<u64>,
    /// In RFC 3339.
    pub deployed_at: String,
    pub tasks: usize,
    /// The hash of each plugin.
    pub plugins: BTreeMap<String, String>,
    /// What `rebalance` has set in place of the file's.
    pub parallelism: BTreeMap<String, usize>,
}
