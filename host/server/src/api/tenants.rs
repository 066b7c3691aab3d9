//! Tenants, with their quotas, grants and usage.
//!
//! | Route | Role | Body | Answer |
//! | --- | --- | --- | --- |
//! | `GET /v1/tenant` | read | | [`TenantInfo`] of the caller's own |
//! | `GET /v1/tenants` | server-admin | | [`TenantList`] |
//! | `POST /v1/tenants` | server-admin | [`NewTenant`] | 201, [`TenantInfo`] |
//! | `GET /v1/tenants/{tenant}` | server-admin | | [`TenantInfo`] |
//! | `PATCH /v1/tenants/{tenant}` | server-admin | [`TenantChange`] | [`TenantInfo`] |
//! | `DELETE /v1/tenants/{tenant}` | server-admin | | 204 |

use std::path::PathBuf;

use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

/// Names the tenant that the server's admin acts in.
pub const TENANT_HEADER: &str = "arashi-tenant";
/// The tenant that the server's admin acts in unless it names another.
pub const DEFAULT_TENANT: &str = "default";

/// What a tenant may use. Null is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Quotas {
    /// Plugin instances, queues and caches together.
    pub memory_bytes: Option<u64>,
    pub cpu_cores: Option<f64>,
    pub stored_bytes: Option<u64>,
    pub tasks: Option<u64>,
    pub topologies: Option<u64>,
    pub requests_per_second: Option<u64>,
}

/// A quota that is left out stays as it is, and null lifts it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct QuotaChanges {
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub memory_bytes: Option<Option<u64>>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub cpu_cores: Option<Option<f64>>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub stored_bytes: Option<Option<u64>>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub tasks: Option<Option<u64>>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub topologies: Option<Option<u64>>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub requests_per_second: Option<Option<u64>>,
}

/// Tells a null from a key that is left out.
fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(value: D) -> Result<Option<T>, D::Error> {
    T::deserialize(value).map(Some)
}

/// What a tenant's topologies may reach outside the server.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Grants {
    pub folders: Vec<FolderGrant>,
    /// `HOST` for any port, or `HOST:PORT`. A host is a name, `*.` and a name, an address or a range of addresses.
    pub hosts: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct FolderGrant {
    /// An absolute path on the server.
    #[schema(value_type = String)]
    pub path: PathBuf,
    pub access: FolderAccess,
}

/// Writing includes reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum FolderAccess {
    Read,
    Write,
}

/// Grants to take away, spelled as the tenant lists them.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Revocations {
    #[schema(value_type = Vec<String>)]
    pub folders: Vec<PathBuf>,
    pub hosts: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTenant {
    pub name: String,
    /// Changes to the quotas that a new tenant starts with.
    #[serde(default)]
    pub quotas: QuotaChanges,
    #[serde(default)]
    pub grants: Grants,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TenantChange {
    pub quotas: QuotaChanges,
    /// Added to the tenant's grants. A folder that it has already gets the new access.
    pub grant: Grants,
    pub revoke: Revocations,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Usage {
    pub memory_bytes: u64,
    pub stored_bytes: u64,
    pub tasks: u64,
    pub topologies: u64,
    /// Whether the CPU quota is holding the tenant back now.
    pub cpu_throttled: bool,
    /// Since the tenant was created, as are the counts of requests.
    pub cpu_seconds: f64,
    pub requests: u64,
    /// Those that were over the quota.
    pub requests_refused: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TenantInfo {
    pub name: String,
    #[schema(format = DateTime)]
    pub created: String,
    pub quotas: Quotas,
    pub usage: Usage,
    pub grants: Grants,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TenantList {
    pub tenants: Vec<TenantInfo>,
}
