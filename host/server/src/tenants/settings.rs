//! What the server's admin decides for a tenant: its quotas and grants.

use std::{fs, path::Path};

use arashi_model::shorten;
use arashi_outbound::HostGrant;
use serde::{Deserialize, Serialize};

use crate::{
    ApiError,
    api::{FolderGrant, Grants, QuotaChanges, Quotas, Revocations, TenantChange},
    timestamp,
};

/// CPU has no cap, because tenants that compete for it get equal shares anyway.
pub(super) const NEW_TENANT_QUOTAS: Quotas = Quotas {
    memory_bytes: Some(1 << 30),
    cpu_cores: None,
    stored_bytes: Some(10 << 30),
    tasks: Some(1024),
    topologies: Some(100),
    requests_per_second: Some(1000),
};
const MIN_CPU_CORES: f64 = 0.01;
const MAX_CPU_CORES: f64 = 4096.0;
/// Of folders, and of hosts.
const MAX_GRANTS: usize = 256;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Settings {
    pub created: String,
    pub quotas: Quotas,
    pub grants: Grants,
    /// Only a cluster's tenants have one.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub id: u64,
    /// How often a grant has been taken away, so that a node that sees only the latest settings misses none.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub narrowings: u64,
}

fn is_zero(number: &u64) -> bool {
    *number == 0
}

impl Settings {
    pub fn new(quotas: Quotas) -> Self {
        Self { created: timestamp::now(), quotas, ..Self::default() }
    }

    /// The change must have been through [`resolve`]. Says whether the tenant may now reach less than before.
    pub fn apply(&mut self, change: TenantChange) -> Result<bool, ApiError> {
        self.set_quotas(change.quotas)?;
        let has_revoked = self.revoke(&change.revoke)?;
        let has_narrowed = self.grant(change.grant)? || has_revoked;
        self.narrowings += u64::from(has_narrowed);
        Ok(has_narrowed)
    }

    fn set_quotas(&mut self, changes: QuotaChanges) -> Result<(), ApiError> {
        if changes.cpu_cores.flatten().is_some_and(|cores| !(MIN_CPU_CORES..=MAX_CPU_CORES).contains(&cores)) {
            let message = format!("the CPU quota must be from {MIN_CPU_CORES} to {MAX_CPU_CORES} cores");
            return Err(ApiError::bad_request(message));
        }
        let old = self.quotas;
        self.quotas = Quotas {
            memory_bytes: changes.memory_bytes.unwrap_or(old.memory_bytes),
            cpu_cores: changes.cpu_cores.unwrap_or(old.cpu_cores),
            stored_bytes: changes.stored_bytes.unwrap_or(old.stored_bytes),
            tasks: changes.tasks.unwrap_or(old.tasks),
            topologies: changes.topologies.unwrap_or(old.topologies),
            requests_per_second: changes.requests_per_second.unwrap_or(old.requests_per_second),
        };
        Ok(())
    }

    fn revoke(&mut self, revocations: &Revocations) -> Result<bool, ApiError> {
        let Grants { folders, hosts } = &mut self.grants;
        let not_granted = |what: String| {
            ApiError::bad_request(format!("{} is not granted; spell it as the tenant lists it", shorten(what, 300)))
        };
        for path in &revocations.folders {
            let at = folders.iter().position(|folder| folder.path == *path);
            folders.remove(at.ok_or_else(|| not_granted(format!("the folder {}", path.display())))?);
        }
        for host in &revocations.hosts {
            let at = hosts.iter().position(|granted| granted.parse::<HostGrant>() == host.parse());
            hosts.remove(at.ok_or_else(|| not_granted(format!("the host {host}")))?);
        }
        Ok(!revocations.folders.is_empty() || !revocations.hosts.is_empty())
    }

    fn grant(&mut self, added: Grants) -> Result<bool, ApiError> {
        let Grants { folders, hosts } = &mut self.grants;
        let mut has_narrowed = false;
        for folder in added.folders {
            match folders.iter_mut().find(|old| old.path == folder.path) {
                Some(old) => {
                    has_narrowed |= folder.access < old.access;
                    *old = folder;
                }
                None => folders.push(folder),
            }
        }
        for host in added.hosts {
            if !hosts.contains(&host) {
                hosts.push(host);
            }
        }
        check_count(&self.grants).map(|()| has_narrowed)
    }
}

/// Checks new grants, and spells them the one way that they are kept. It reads the file system.
pub(super) fn resolve(grants: Grants, data_folder: &Path) -> Result<Grants, ApiError> {
    check_count(&grants)?;
    let data_folder = fs::canonicalize(data_folder)?;
    let folders = grants.folders.into_iter().map(|folder| resolve_folder(folder, &data_folder));
    let hosts = grants.hosts.into_iter().map(resolve_host);
    Ok(Grants { folders: folders.collect::<Result<_, _>>()?, hosts: hosts.collect::<Result<_, _>>()? })
}

fn check_count(grants: &Grants) -> Result<(), ApiError> {
    if grants.folders.len().max(grants.hosts.len()) > MAX_GRANTS {
        return Err(ApiError::bad_request(format!("a tenant can have {MAX_GRANTS} folders and {MAX_GRANTS} hosts")));
    }
    Ok(())
}

/// Links are followed now, so that pointing one elsewhere later moves no grant.
fn resolve_folder(folder: FolderGrant, data_folder: &Path) -> Result<FolderGrant, ApiError> {
    let shown = shorten(folder.path.display().to_string(), 300);
    let refuse = |reason: &str| ApiError::bad_request(format!("the folder {shown} cannot be granted: {reason}"));
    if !folder.path.is_absolute() {
        return Err(refuse("give its absolute path on the server"));
    }
    let path = fs::canonicalize(&folder.path).map_err(|error| refuse(&format!("on the server, {error}")))?;
    if !path.is_dir() {
        return Err(refuse("it is a file; grant the folder that holds it"));
    }
    if path.starts_with(data_folder) {
        return Err(refuse("it is part of the server's data folder"));
    }
    if data_folder.starts_with(&path) {
        return Err(refuse("it holds the server's data folder; grant a folder beside that"));
    }
    Ok(FolderGrant { path, ..folder })
}

fn resolve_host(host: String) -> Result<String, ApiError> {
    let refuse =
        |advice| ApiError::bad_request(format!("`{}` cannot be granted: {advice}", shorten(host.clone(), 300)));
    host.parse::<HostGrant>().map(|grant| grant.to_string()).map_err(refuse)
}
