//! Who changed what in a tenant.
//!
//! | Route | Role | Answer |
//! | --- | --- | --- |
//! | `GET /v1/audit?before=NUMBER&limit=100` | admin | [`AuditPage`] |

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct AuditRange {
    /// Only entries with a lower number, to page back.
    pub before: Option<u64>,
    /// 100 by default, and at most 1,000.
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AuditEntry {
    pub number: u64,
    #[schema(format = DateTime)]
    pub time: String,
    /// The token's name.
    pub token: String,
    /// The client's address.
    pub from: String,
    pub method: String,
    pub path: String,
    /// The answer's HTTP status. Changes that were refused are recorded too.
    pub status: u16,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

/// The latest entries of the range, oldest first.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AuditPage {
    pub entries: Vec<AuditEntry>,
}
