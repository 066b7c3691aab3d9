//! Backups, as tar archives. They are asked for with `POST`, so that the audit log has them.
//!
//! | Route | Role | Parameters | Body | Answer |
//! | --- | --- | --- | --- | --- |
//! | `POST /v1/backup` | deploy | [`BackupOptions`] | | an archive |
//! | `POST /v1/restore` | deploy | [`RestoreOptions`] | an archive | [`Restored`] |
//! | `POST /v1/server/backup` | server-admin | | | an archive of every tenant |
//! | `POST /v1/server/restore` | server-admin | [`ServerRestoreOptions`] | such an archive | [`Restored`] |

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Phase;

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct BackupOptions {
    /// Only this topology.
    pub topology: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct RestoreOptions {
    /// Only this topology.
    pub topology: Option<String>,
    /// The tenant whose topologies to take from an archive of a whole server.
    pub from_tenant: Option<String>,
    /// Leaves those that were active stopped, until they are activated.
    pub inactive: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct ServerRestoreOptions {
    /// Leaves topologies that were active stopped, until they are activated.
    pub inactive: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Restored {
    /// When the backup was begun.
    #[schema(format = DateTime)]
    pub backed_up_at: String,
    pub topologies: Vec<RestoredTopology>,
    /// The tenants that were made. They have no tokens yet.
    pub tenants: Vec<String>,
    /// What is left to do, as sentences.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RestoredTopology {
    pub tenant: String,
    pub name: String,
    pub revision: u64,
    pub status: Phase,
    /// Why it halted, or cannot run here.
    pub reason: Option<String>,
    /// The secrets that it uses and the tenant has not set.
    pub missing_secrets: Vec<String>,
}
