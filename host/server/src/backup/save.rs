//! Gathers what goes in a backup. Each topology is as of one commit, and none is stopped.

use std::{collections::BTreeSet, fs::File, io, sync::Arc};

use arashi_model::{Fault, Level, LogOutlet};
use arashi_state::{Export, KvStore};
use axum::http::StatusCode;

use super::{
    format::{FORMAT, Manifest, Member, Scope, TenantEntry},
    writer::Writer,
};
use crate::{
    ApiError, App,
    inspect::Feed,
    logs::SERVER,
    tenants::Tenant,
    timestamp,
    topologies::{Saved, Topology},
};

pub struct Backup {
    app: App,
    caller: Arc<Tenant>,
    scope: Scope,
    tenants: Vec<(Arc<Tenant>, Vec<Arc<Topology>>)>,
}

/// A topology at one moment. Its components are open, so that it does not matter if they are removed.
struct Snapshot {
    saved: Saved,
    components: Vec<(String, File)>,
    store: Export,
}

impl Backup {
    pub fn of_tenant(app: App, tenant: Arc<Tenant>, only: Option<&str>) -> Result<Self, ApiError> {
        let topologies = match only {
            Some(name) => vec![app.topologies.get(&tenant, name)?],
            None => app.topologies.all(&tenant),
        };
        Ok(Self { app, caller: tenant.clone(), scope: Scope::Tenant, tenants: vec![(tenant, topologies)] })
    }

    pub fn of_server(app: App, caller: Arc<Tenant>) -> Self {
        let tenants = app.tenants.all().into_iter().map(|tenant| (tenant.clone(), app.topologies.all(&tenant)));
        Self { tenants: tenants.collect(), app, caller, scope: Scope::Server }
    }

    pub async fn send(self, feed: &Feed) -> Result<(), ApiError> {
        let mut writer = Writer::new(&self.app.readers, feed);
        let (arashi, created) = (env!("CARGO_PKG_VERSION").to_owned(), timestamp::now());
        let manifest = Manifest { format: FORMAT, arashi, created, scope: self.scope };
        writer.add_json(&self.caller, Member::Manifest, manifest).await?;
        for (tenant, topologies) in &self.tenants {
            let names = topologies.iter().map(|topology| topology.name().to_owned()).collect();
            let entry = TenantEntry { topologies: names, quotas: tenant.quotas(), grants: tenant.grants() };
            writer.add_json(tenant, Member::Tenant { tenant: tenant.name().to_owned() }, entry).await?;
            let mut components = BTreeSet::new();
            for topology in topologies {
                self.add(&mut writer, tenant, topology, &mut components).await.map_err(|error| {
                    let message = format!("`{}` of `{}` cannot be backed up: {error}", topology.name(), tenant.name());
                    // All that the client learns is that its connection was cut.
                    topology.log.write(Level::Error, SERVER, 0, &message);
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
        topology: &Topology,
        written: &mut BTreeSet<String>,
    ) -> Result<(), ApiError> {
        let Some(Snapshot { saved, components, store }) = self.snapshot(owner, topology).await? else { return Ok(()) };
        let (tenant, name) = (owner.name().to_owned(), saved.name().to_owned());
        for (hash, file) in components {
            if written.insert(hash.clone()) {
                let measure = move || Ok((file.metadata()?.len(), file));
                let (bytes, file) = self.app.readers.read_unmetered(owner, measure).await?;
                writer.add(owner, Member::Component { tenant: tenant.clone(), hash }, bytes, file).await?;
            }
        }
        writer.add_json(owner, Member::Topology { tenant: tenant.clone(), name: name.clone() }, saved).await?;
        let (bytes, store) = self.app.readers.read_unmetered(owner, move || Ok((store.size()?, store))).await?;
        writer.add(owner, Member::Store { tenant, name }, bytes, store).await
    }

    /// None if it has been deleted since the backup began.
    async fn snapshot(&self, tenant: &Arc<Tenant>, topology: &Topology) -> Result<Option<Snapshot>, ApiError> {
        let (all_components, tenant) = (self.app.components.clone(), tenant.clone());
        let take = move |saved: Saved, store: Arc<KvStore>| {
            if saved.source().is_none() {
                return Err(Fault::fatal("it has no revision that can be read; deploy or delete it"));
            }
            let open = |hash: String| {
                let file = all_components.path(&tenant, &hash).map_or(Err(io::ErrorKind::NotFound.into()), File::open);
                let file =
                    file.map_err(|error| Fault::fatal(format!("its component {hash} cannot be read: {error}")))?;
                Ok((hash, file))
            };
            let components = saved.plugins().into_iter().map(open).collect::<Result<_, Fault>>()?;
            Ok(Snapshot { saved, components, store: store.export()? })
        };
        match topology.while_unchanged(take).await {
            Err(error) if error.status() == StatusCode::NOT_FOUND => Ok(None),
            snapshot => snapshot.map(Some),
        }
    }
}
