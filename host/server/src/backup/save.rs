//! Gathers what goes in a backup. Each topology is as of one commit, and none is stopped.

use std::{collections::BTreeSet, fs::File, io, sync::Arc};

use arashi_model::{Level, LogOutlet};

use super::{
    format::{FORMAT, Manifest, Member, Scope, TenantEntry},
    snapshot::Snapshot,
    writer::{Content, Writer},
};
use crate::{ApiError, App, inspect::Feed, logs::SERVER, tenants::Tenant, timestamp};

pub struct Backup {
    app: App,
    caller: Arc<Tenant>,
    scope: Scope,
    /// Each with the names of its topologies.
    tenants: Vec<(Arc<Tenant>, Vec<String>)>,
}

/// The components of one topology. They are open, so that it does not matter if they are removed.
type Opened = Vec<(String, u64, File)>;

impl Backup {
    pub fn of_tenant(app: App, tenant: Arc<Tenant>, only: Option<&str>) -> Result<Self, ApiError> {
        let mut topologies = app.topologies.names(&tenant);
        if let Some(only) = only {
            if !topologies.iter().any(|name| name == only) {
                app.topologies.get(&tenant, only)?;
            }
            topologies = vec![only.to_owned()];
        }
        Ok(Self { app, caller: tenant.clone(), scope: Scope::Tenant, tenants: vec![(tenant, topologies)] })
    }

    pub fn of_server(app: App, caller: Arc<Tenant>) -> Self {
        let tenants = app.tenants.all().into_iter().map(|tenant| (tenant.clone(), app.topologies.names(&tenant)));
        Self { tenants: tenants.collect(), app, caller, scope: Scope::Server }
    }

    pub async fn send(self, feed: &Feed) -> Result<(), ApiError> {
        let mut writer = Writer::new(&self.app.readers, feed);
        let (arashi, created) = (env!("CARGO_PKG_VERSION").to_owned(), timestamp::now());
        let manifest = Manifest { format: FORMAT, arashi, created, scope: self.scope };
        writer.add_json(&self.caller, Member::Manifest, manifest).await?;
        for (tenant, topologies) in &self.tenants {
            let entry =
                TenantEntry { topologies: topologies.clone(), quotas: tenant.quotas(), grants: tenant.grants() };
            writer.add_json(tenant, Member::Tenant { tenant: tenant.name().to_owned() }, entry).await?;
            let mut components = BTreeSet::new();
            for name in topologies {
                self.add(&mut writer, tenant, name, &mut components).await.map_err(|error| {
                    let message = format!("`{name}` of `{}` cannot be backed up: {error}", tenant.name());
                    // All that the client learns is that its connection was cut.
                    if let Ok(topology) = self.app.topologies.get(tenant, name) {
                        topology.log.write(Level::Error, SERVER, 0, &message);
                    }
                    ApiError::new(error.status(), message)
                })?;
            }
        }
        writer.finish(&self.caller).await
    }

    /// `written` has the hashes of the tenant's components that are in the archive.
    async fn add(
        &self,
        writer: &mut Writer<'_>,
        owner: &Arc<Tenant>,
        name: &str,
        written: &mut BTreeSet<String>,
    ) -> Result<(), ApiError> {
        let Some(Snapshot { saved, bytes, store }) = Snapshot::take(&self.app, owner, name).await? else {
            return Ok(());
        };
        let (tenant, name) = (owner.name().to_owned(), name.to_owned());
        for (hash, bytes, file) in self.open(owner, &saved.plugins() - written).await? {
            written.insert(hash.clone());
            writer.add(owner, Member::Component { tenant: tenant.clone(), hash }, bytes, Content::local(file)).await?;
        }
        writer.add_json(owner, Member::Topology { tenant: tenant.clone(), name: name.clone() }, saved).await?;
        writer.add(owner, Member::Store { tenant, name }, bytes, store).await
    }

    async fn open(&self, tenant: &Tenant, hashes: BTreeSet<String>) -> Result<Opened, ApiError> {
        let mut opened = Vec::new();
        for hash in hashes {
            let path = self.app.components.path(tenant, &hash).await?;
            let open = move || {
                let file = path.map_or(Err(io::ErrorKind::NotFound.into()), File::open);
                let file =
                    file.map_err(|error| ApiError::internal(format!("its component {hash} cannot be read: {error}")))?;
                Ok((hash, file.metadata()?.len(), file))
            };
            opened.push(self.app.readers.read_unmetered(tenant, open).await?);
        }
        Ok(opened)
    }
}
