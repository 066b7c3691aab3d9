//! What a restore has made so far. It is either committed and started, or undone.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use arashi_model::Fault;
use arashi_state::Stores;
use futures_util::future::join_all;
use tokio::{runtime::Handle, time::timeout};

use super::{format::TenantEntry, journal::Journal, reader::damaged, settings};
use crate::{
    ApiError, App,
    api::{DEFAULT_TENANT, Grants, NewTenant, Quotas, Restored, RestoredTopology, TopologySource},
    files::blocking,
    tenants::{Presence, Tenant},
    topologies::{Placed, Saved},
};

/// After this long the restore answers, and the topologies that are still being compiled go on with it.
const START_PATIENCE: Duration = Duration::from_secs(60);

pub struct Work {
    app: App,
    journal: Arc<Journal>,
    present: Vec<Presence>,
    new_tenants: Vec<Arc<Tenant>>,
    /// They are set last, since a tenant may have been over a quota that was lowered.
    settings: Vec<(Arc<Tenant>, TenantEntry)>,
    topologies: Vec<(Placed, Arrival)>,
    notes: Vec<String>,
}

struct Arrival {
    tenant: Arc<Tenant>,
    name: String,
    secrets: BTreeSet<String>,
}

impl Work {
    /// With no tenant, it is for the whole server.
    pub fn begin(app: &App, tenant: Option<&Tenant>) -> Result<Self, ApiError> {
        Ok(Self {
            app: app.clone(),
            journal: app.restores.begin(tenant)?,
            present: Vec::new(),
            new_tenants: Vec::new(),
            settings: Vec::new(),
            topologies: Vec::new(),
            notes: Vec::new(),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.topologies.is_empty()
    }

    /// The tenant of this name, which is made if there is none.
    pub async fn tenant(&mut self, name: &str, entry: TenantEntry) -> Result<Arc<Tenant>, ApiError> {
        let (tenant, is_blank) = match self.app.tenants.get(name) {
            Ok(tenant) => {
                let is_unset = tenant.quotas() == Quotas::default() && tenant.grants() == Grants::default();
                let is_blank = name == DEFAULT_TENANT && is_unset && self.app.topologies.names(&tenant).is_empty();
                (tenant, is_blank)
            }
            Err(_) => (self.make_tenant(name.to_owned()).await?, true),
        };
        self.present.push(tenant.presence()?);
        if is_blank {
            self.settings.push((tenant.clone(), entry));
        } else if (tenant.quotas(), tenant.grants()) != (entry.quotas, entry.grants) {
            self.notes.push(format!("the tenant `{name}` has kept its own quotas and grants, not the backup's"));
        }
        Ok(tenant)
    }

    /// `fill` makes its store, and may block.
    pub async fn place(
        &mut self,
        tenant: &Arc<Tenant>,
        saved: Saved,
        fill: impl FnOnce(&Stores, &str) -> Result<(), Fault> + Send + 'static,
    ) -> Result<(), ApiError> {
        let (journal, owner) = (self.journal.clone(), tenant.name().to_owned());
        let fill = move |stores: &Stores, name: &str| {
            fill(stores, name)?;
            let noted = Handle::current().block_on(journal.has_made_topology(&owner, name));
            noted.inspect_err(|_| drop(stores.remove(name))).map_err(|error| Fault::fatal(error.to_string()))
        };
        let (name, plugins) = (saved.name().to_owned(), saved.plugins());
        let (secrets, saved) = blocking(move || Ok((saved.source().map(secrets).unwrap_or_default(), saved))).await?;
        let placed = self.app.topologies.restore(tenant, saved, fill).await?;
        self.topologies.push((placed, Arrival { tenant: tenant.clone(), name, secrets }));
        for hash in plugins {
            let lacking = || damaged(format!("it lacks the component {hash}"));
            self.app.components.find(tenant, &hash).await?.ok_or_else(lacking)?;
        }
        Ok(())
    }

    pub async fn commit(&mut self) -> Result<(), ApiError> {
        // Nothing removes the default tenant after a failure, so it is changed only once the others have been.
        self.settings.sort_by_key(|(tenant, _)| tenant.name() == DEFAULT_TENANT);
        for (tenant, entry) in std::mem::take(&mut self.settings) {
            self.notes.extend(settings::apply(&self.app, &tenant, entry).await?);
        }
        self.journal.commit().await
    }

    pub async fn start(mut self, backed_up_at: String) -> Restored {
        let (placed, arrivals): (Vec<_>, Vec<_>) = self.topologies.into_iter().unzip();
        timeout(START_PATIENCE, join_all(placed.into_iter().map(|placed| tokio::spawn(placed.start())))).await.ok();
        let topologies: Vec<_> = arrivals.into_iter().filter_map(|arrival| arrival.report(&self.app)).collect();
        for RestoredTopology { tenant, name, missing_secrets, .. } in &topologies {
            if !missing_secrets.is_empty() {
                self.notes.push(format!(
                    "`{name}` needs secrets that the tenant `{tenant}` lacks: {}; \
                     set each with `arashi secret set`, then run `arashi activate {name}`",
                    missing_secrets.join(", ")
                ));
            }
        }
        let tenants: Vec<_> = self.new_tenants.iter().map(|tenant| tenant.name().to_owned()).collect();
        if !tenants.is_empty() {
            let note = "a backup has no tokens; make some for each new tenant with `arashi token create --tenant`";
            self.notes.push(note.to_owned());
        }
        Restored { backed_up_at, topologies, tenants, notes: self.notes }
    }

    /// Gives back the error that it is undone for, saying how that went.
    pub async fn undo(self, error: ApiError) -> ApiError {
        let mut failure = None;
        for (placed, _) in self.topologies {
            failure = placed.undo().await.err().or(failure);
        }
        drop(self.present);
        for tenant in &self.new_tenants {
            failure = self.app.delete_tenant(tenant).await.err().or(failure);
        }
        failure = self.journal.close(failure.is_none()).await.err().or(failure);
        reworded(error, |message| match failure {
            None => format!("{message}; nothing was restored"),
            Some(failure) => format!("{message}; undoing the restore failed too: {failure}"),
        })
    }

    async fn make_tenant(&mut self, name: String) -> Result<Arc<Tenant>, ApiError> {
        self.journal.will_make_tenant(&name).await?;
        let unlimited = NewTenant { name, quotas: settings::exactly(Quotas::default()), grants: Grants::default() };
        let tenant = self.app.tenants.create(unlimited).await?;
        self.new_tenants.push(tenant.clone());
        Ok(tenant)
    }
}

impl Arrival {
    /// None if someone has deleted it already.
    fn report(self, app: &App) -> Option<RestoredTopology> {
        let summary = app.topologies.summaries(&self.tenant).into_iter().find(|summary| summary.name == self.name)?;
        let set = self.tenant.list_secrets();
        Some(RestoredTopology {
            tenant: self.tenant.name().to_owned(),
            name: self.name,
            revision: summary.revision,
            status: summary.status,
            reason: summary.reason,
            missing_secrets: self
                .secrets
                .into_iter()
                .filter(|name| set.iter().all(|secret| secret.name != *name))
                .collect(),
        })
    }
}

/// With its status and details as they were.
pub fn reworded(error: ApiError, reword: impl FnOnce(String) -> String) -> ApiError {
    let (status, body) = (error.status(), error.into_body());
    body.details.into_iter().fold(ApiError::new(status, reword(body.error)), |error, (key, it)| error.with(&key, it))
}

fn secrets(source: &TopologySource) -> BTreeSet<String> {
    let lines = source.text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let names = lines.flat_map(|line| {
        let uses = line.match_indices("${secret:").filter(|(at, _)| !line[..*at].ends_with('$'));
        uses.filter_map(|(at, opening)| Some(line[at + opening.len()..].split_once('}')?.0.to_owned()))
    });
    names.collect()
}
