//! What an archive holds, and in which order. `docs/inspecting.md` describes it for users.

use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{
    api::{Grants, Quotas},
    tenants::check_name,
};

pub const FORMAT: u32 = 1;
pub const BLOCK_BYTES: usize = 512;

/// A file of an archive. The variants are in the order that they come in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Member {
    /// A [`Manifest`].
    Manifest,
    /// A [`TenantEntry`], before the rest of that tenant's.
    Tenant { tenant: String },
    /// Once, before the first topology that uses it.
    Component { tenant: String, hash: String },
    /// Its status and revisions.
    Topology { tenant: String, name: String },
    /// The export of its store, right after the topology.
    Store { tenant: String, name: String },
    /// An [`End`].
    End,
}

/// The part of a [`Manifest`] that no later format changes.
#[derive(Deserialize)]
pub struct Stamp {
    pub format: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    /// The version that wrote it.
    pub arashi: String,
    pub created: String,
    pub scope: Scope,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Tenant,
    Server,
}

#[derive(Serialize, Deserialize)]
pub struct TenantEntry {
    /// Lets a restore refuse early. One that was deleted during the backup does not follow.
    pub topologies: Vec<String>,
    /// Only a server's restore sets these.
    pub quotas: Quotas,
    pub grants: Grants,
}

#[derive(Serialize, Deserialize)]
pub struct End {
    /// Of every byte before this file's header.
    pub sha256: String,
}

/// The zeros that fill the last block of a file of this size.
pub fn padding(bytes: u64) -> u64 {
    bytes.wrapping_neg() % BLOCK_BYTES as u64
}

pub fn hex(digest: &Sha256) -> String {
    digest.clone().finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Member {
    /// Every name in it is safe as a file's.
    pub fn parse(path: &str) -> Option<Self> {
        let name = |name: &str| check_name("file", name).ok().map(|()| name.to_owned());
        Some(match path.split('/').collect::<Vec<_>>()[..] {
            ["backup.json"] => Self::Manifest,
            ["end.json"] => Self::End,
            ["tenants", tenant, "tenant.json"] => Self::Tenant { tenant: name(tenant)? },
            ["tenants", tenant, "components", file] => {
                Self::Component { tenant: name(tenant)?, hash: name(file.strip_suffix(".wasm")?)? }
            }
            ["tenants", tenant, "topologies", topology, "topology.json"] => {
                Self::Topology { tenant: name(tenant)?, name: name(topology)? }
            }
            ["tenants", tenant, "topologies", topology, "store"] => {
                Self::Store { tenant: name(tenant)?, name: name(topology)? }
            }
            _ => return None,
        })
    }
}

/// Its path, which always fits a ustar header.
impl fmt::Display for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Manifest => f.write_str("backup.json"),
            Self::Tenant { tenant } => write!(f, "tenants/{tenant}/tenant.json"),
            Self::Component { tenant, hash } => write!(f, "tenants/{tenant}/components/{hash}.wasm"),
            Self::Topology { tenant, name } => write!(f, "tenants/{tenant}/topologies/{name}/topology.json"),
            Self::Store { tenant, name } => write!(f, "tenants/{tenant}/topologies/{name}/store"),
            Self::End => f.write_str("end.json"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_names_fit_a_header_and_odd_ones_are_refused() {
        let (tenant, name) = ("t".repeat(64), "n".repeat(64));
        for member in
            [Member::Component { tenant: tenant.clone(), hash: name.clone() }, Member::Topology { tenant, name }]
        {
            let mut header = tar::Header::new_ustar();
            header.set_path(member.to_string()).unwrap();
            assert_eq!(Member::parse(str::from_utf8(&header.path_bytes()).unwrap()), Some(member));
        }
        for path in ["/backup.json", "tenants/../tenant.json", "tenants//tenant.json", "tenants/a/topologies/./store"] {
            assert_eq!(Member::parse(path), None, "{path}");
        }
    }
}
