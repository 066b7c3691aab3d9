//! The nodes of a cluster.
//!
//! | Route | Role | Answer |
//! | --- | --- | --- |
//! | `GET /v1/nodes` | server-admin | [`NodeList`] |
//! | `POST /v1/nodes/{node}/drain` | server-admin | [`NodeInfo`] |
//! | `POST /v1/nodes/{node}/undrain` | server-admin | [`NodeInfo`] |
//! | `DELETE /v1/nodes/{node}` | server-admin | 204 |

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct NodeList {
    /// Empty on a single server.
    pub nodes: Vec<NodeInfo>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct NodeInfo {
    pub name: String,
    pub status: NodeStatus,
    pub topologies: u64,
    pub tasks: u64,
    /// The topologies that cannot move off it.
    pub pinned: Vec<String>,
    pub cores: usize,
    pub version: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum NodeStatus {
    Up,
    /// Its work is moving to other nodes.
    Draining,
    /// It has only what is pinned to it, and takes no more. It still answers requests.
    Drained,
    /// It has stopped, or its lease has run out.
    Down,
}

impl fmt::Display for NodeStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}
