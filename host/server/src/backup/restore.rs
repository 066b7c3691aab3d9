//! Restores all that is asked of an archive, or none of it. Nothing runs before the whole has been checked.

use std::sync::Arc;

use arashi_model::{Fault, shorten};
use arashi_state::Stores;
use axum::{body::Body, http::StatusCode};
use serde_json::value::RawValue;

use super::{
    format::{FORMAT, Manifest, Member, Scope, Stamp, TenantEntry},
    reader::{Reader, damaged},
    work::{Work, reworded},
};
use crate::{ApiError, App, api::Restored, files::blocking, tenants::Tenant, topologies::Saved};

/// What to take from an archive, and where to put it.
pub enum Target {
    /// Into the caller's tenant: one topology or all, of the archive's one tenant or of the one named.
    Tenant { from: Option<String>, only: Option<String> },
    /// Each tenant into the one of its name.
    Server,
}

struct Restore<'a> {
    app: &'a App,
    caller: &'a Arc<Tenant>,
    target: Target,
    is_inactive: bool,
    archive: Reader,
    work: Work,
}

/// The caller must let it run to its end.
pub async fn restore(
    app: &App,
    caller: &Arc<Tenant>,
    target: Target,
    is_inactive: bool,
    body: Body,
) -> Result<Restored, ApiError> {
    let work = Work::begin(app, matches!(target, Target::Tenant { .. }).then_some(&**caller))?;
    let mut restore = Restore { app, caller, target, is_inactive, archive: Reader::new(body), work };
    let committed = async {
        let manifest = restore.manifest().await?;
        restore.read(manifest.scope).await.map_err(|error| restore.archive.failure().unwrap_or(error))?;
        restore.work.commit().await.map(|()| shorten(manifest.created, 100))
    };
    let committed = committed.await;
    let Restore { archive, work, .. } = restore;
    let restored = match committed {
        Ok(created) => Ok(work.start(created).await),
        Err(error) => Err(work.undo(error).await),
    };
    archive.discard_rest().await;
    restored
}

impl Restore<'_> {
    /// All that follows the manifest.
    async fn read(&mut self, scope: Scope) -> Result<(), ApiError> {
        let (mut next, mut last, mut has_found) = (self.archive.next().await?, None, false);
        while let Member::Tenant { tenant: name } = next.clone() {
            if last.replace(name.clone()).is_some_and(|last| last >= name || scope == Scope::Tenant) {
                return Err(out_of_place(&next));
            }
            let entry = self.archive.json(&next, &self.caller.memory).await?;
            let into = self.destination(&name, entry).await?;
            has_found |= into.is_some();
            next = self.read_tenant(&name, into).await?;
        }
        if next != Member::End {
            return Err(out_of_place(&next));
        }
        self.archive.finish(&self.caller.memory).await?;
        match &self.target {
            Target::Tenant { from: Some(tenant), .. } if !has_found => Err(lacks("tenant", tenant)),
            Target::Tenant { only: Some(topology), .. } if self.work.is_empty() => Err(lacks("topology", topology)),
            _ => Ok(()),
        }
    }

    async fn manifest(&self) -> Result<Manifest, ApiError> {
        match self.archive.next().await {
            Ok(Member::Manifest) => {}
            Err(error) if error.status() != StatusCode::BAD_REQUEST => return Err(error),
            _ => {
                let help = "give the file as `arashi backup` wrote it, not compressed or packed again";
                return Err(ApiError::bad_request(format!("this is not a backup: {help}")));
            }
        }
        let json = self.archive.json(&Member::Manifest, &self.caller.memory).await;
        let json: Box<RawValue> = json.map_err(|error| self.archive.failure().unwrap_or(error))?;
        if let Some(format) = serde_json::from_str(json.get()).ok().map(|it: Stamp| it.format).filter(|it| *it > FORMAT)
        {
            return Err(ApiError::bad_request(format!(
                "the backup has format {format}, and this server reads up to {FORMAT}; restore it on a newer Arashi"
            )));
        }
        let manifest: Manifest =
            serde_json::from_str(json.get()).map_err(|it| damaged(format!("backup.json: {it}")))?;
        match (manifest.scope, &self.target) {
            (Scope::Tenant, Target::Server) => {
                Err(ApiError::bad_request("this is a backup of one tenant; restore it without --all-tenants"))
            }
            (Scope::Server, Target::Tenant { from: None, .. }) => Err(ApiError::bad_request(
                "this is a backup of a whole server; restore it with --all-tenants, or choose one with --from-tenant",
            )),
            _ => Ok(manifest),
        }
    }

    /// The tenant that takes the topologies of the archive's tenant `name`, if they are wanted.
    async fn destination(&mut self, name: &str, entry: TenantEntry) -> Result<Option<Arc<Tenant>>, ApiError> {
        let wanted: Vec<_> = entry.topologies.iter().filter(|topology| self.wants(topology)).cloned().collect();
        let tenant = match &self.target {
            Target::Tenant { from: Some(from), .. } if from != name => return Ok(None),
            Target::Tenant { only: Some(only), .. } if wanted.is_empty() => return Err(lacks("topology", only)),
            Target::Tenant { .. } => self.caller.clone(),
            Target::Server => self.work.tenant(name, entry).await?,
        };
        match self.app.topologies.names(&tenant).iter().find(|topology| wanted.contains(topology)) {
            Some(topology) => Err(ApiError::conflict(format!(
                "the tenant `{}` already has a topology `{topology}`, and a restore overwrites nothing; \
                 remove it with `arashi kill {topology} --delete-state`, or restore only others",
                tenant.name()
            ))),
            None => Ok(Some(tenant)),
        }
    }

    /// Gives the first file that is not this tenant's.
    async fn read_tenant(&mut self, owner: &str, into: Option<Arc<Tenant>>) -> Result<Member, ApiError> {
        loop {
            let member = self.archive.next().await?;
            match &member {
                Member::Component { tenant, hash } if tenant == owner => {
                    // Those after the one topology that is wanted cannot be its own.
                    let is_done = matches!(self.target, Target::Tenant { only: Some(_), .. }) && !self.work.is_empty();
                    if let Some(into) = into.clone().filter(|_| !is_done) {
                        self.adopt(&into, hash).await?;
                    }
                }
                Member::Topology { tenant, name } if tenant == owner => {
                    let into = into.as_ref().filter(|_| self.wants(name));
                    let saved: Option<Saved> = match into {
                        Some(_) => Some(self.archive.json(&member, &self.caller.memory).await?),
                        None => None,
                    };
                    let store = Member::Store { tenant: tenant.clone(), name: name.clone() };
                    if self.archive.next().await? != store || saved.as_ref().is_some_and(|saved| saved.name() != name) {
                        return Err(damaged(format!("the files of `{name}` do not belong together")));
                    }
                    if let Some((into, saved)) = into.zip(saved) {
                        self.place(into, saved).await?;
                    }
                }
                _ => return Ok(member),
            }
        }
    }

    /// It must be the archive's current file.
    async fn adopt(&self, tenant: &Arc<Tenant>, hash: &str) -> Result<(), ApiError> {
        let (components, archive) = (self.app.components.clone(), self.archive.clone());
        let (owner, owned_hash) = (tenant.clone(), hash.to_owned());
        blocking(move || components.adopt(&owner, &owned_hash, archive)).await?;
        self.app.components.share(tenant, hash).await
    }

    /// Its store must be the archive's current file.
    async fn place(&mut self, tenant: &Arc<Tenant>, mut saved: Saved) -> Result<(), ApiError> {
        if self.is_inactive {
            saved.deactivate();
        }
        let (name, archive) = (saved.name().to_owned(), self.archive.clone());
        let fill = move |stores: &Stores, name: &str| -> Result<(), Fault> { stores.import(name, archive).map(drop) };
        let placed = self.work.place(tenant, saved, fill).await;
        placed.map_err(|error| reworded(error, |message| format!("`{name}` cannot be restored: {message}")))
    }

    fn wants(&self, topology: &str) -> bool {
        !matches!(&self.target, Target::Tenant { only: Some(only), .. } if only != topology)
    }
}

fn out_of_place(member: &Member) -> ApiError {
    damaged(format!("{member} is out of place"))
}

fn lacks(what: &str, name: &str) -> ApiError {
    ApiError::not_found(format!("the backup has no {what} `{}`; `tar tf` lists what it has", shorten(name.into(), 100)))
}
