//! Tokens and their roles.
//!
//! | Route | Role | Body | Answer |
//! | --- | --- | --- | --- |
//! | `GET /v1/whoami` | query | | [`Identity`] |
//! | `GET /v1/tokens` | admin | | [`TokenList`] |
//! | `POST /v1/tokens` | admin | [`NewToken`] | 201, [`IssuedToken`] |
//! | `DELETE /v1/tokens/{token}` | admin | | 204 |

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// From `query` on, each role may do all that those before it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// May only post records, as `deploy` and those after it may too.
    Ingest,
    Query,
    Read,
    Deploy,
    /// Of one tenant.
    Admin,
    /// Only `admin.token` has it.
    ServerAdmin,
}

impl Role {
    pub fn includes(self, needed: Self) -> bool {
        self == needed || self >= if needed == Self::Ingest { Self::Deploy } else { needed }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Whom the server takes the caller for.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Identity {
    pub tenant: String,
    /// The token's name.
    pub token: String,
    pub role: Role,
    /// In a cluster, the node that answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    /// Unique within the tenant. The audit log shows it.
    pub name: String,
    pub role: Role,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TokenInfo {
    pub name: String,
    pub role: Role,
    #[schema(format = DateTime)]
    pub created: String,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct IssuedToken {
    pub name: String,
    pub role: Role,
    pub tenant: String,
    /// Shown this once. The server keeps only its hash.
    pub token: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TokenList {
    pub tokens: Vec<TokenInfo>,
}
