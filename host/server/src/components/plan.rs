//! Plans a tenant's topology, with its components, grants and secrets and within its quotas.

use std::{collections::BTreeMap, path::Path, sync::Arc, time::Duration};

use arashi_connectors::{Access, Grants};
use arashi_model::{Fault, shorten};
use arashi_outbound::Hosts;
use arashi_plan::{Document, Plan, Report};
use arashi_sandbox::{Allowance, LoadError, Plugin};
use rustix::time::{ClockId, clock_gettime};

use super::{Components, compiler::Unusable};
use crate::{Plugins, api::FolderAccess, tenants::Tenant};

pub enum Unplanned {
    Report(Report),
    /// Not the topology's fault: it may succeed later.
    Unavailable(Fault),
}

impl Components {
    /// `hashes` names a component for each of the document's plugins. The tenant's grants and secrets are
    /// read now, so a plan is good for one start.
    pub async fn plan(
        &self,
        tenant: &Tenant,
        document: Document,
        hashes: &BTreeMap<String, String>,
    ) -> Result<(Plan, Plugins), Unplanned> {
        let allowance = Arc::new(Allowance::new(tenant.memory.clone()));
        let planned = self.plan_within(tenant, document, hashes, &allowance).await;
        planned.map_err(Unplanned::Unavailable)?.map_err(Unplanned::Report)
    }

    async fn plan_within(
        &self,
        tenant: &Tenant,
        document: Document,
        hashes: &BTreeMap<String, String>,
        allowance: &Arc<Allowance>,
    ) -> Result<Result<(Plan, Plugins), Report>, Fault> {
        let grants = self.grants(tenant);
        let mut plugins = Plugins::of_tenant(self.sandbox.clone(), allowance.clone(), grants, tenant.secrets());
        for name in document.plugins().iter().map(|plugin| &plugin.name) {
            let loaded = match hashes.get(name) {
                Some(hash) => self.load(tenant, name, hash, allowance).await,
                None => Err(Unusable::Refused("the deploy gives no component's hash for it".to_owned())),
            };
            match loaded {
                Ok(plugin) => plugins.add(name, Ok(plugin)),
                Err(Unusable::Refused(reason)) => plugins.add(name, Err(reason)),
                Err(Unusable::Unavailable(fault)) => return Err(fault),
            }
        }
        let check = move || match (arashi_plan::check(document, &plugins), plugins.unavailable()) {
            // The planner may have gone on to another reading of a config, so even a plan is in doubt.
            (_, Some(fault)) => Err(fault.clone()),
            (plan, None) => Ok(plan.map(|plan| (plan, plugins))),
        };
        self.in_turn(tenant, allowance, check).await?
    }

    fn grants(&self, tenant: &Tenant) -> Grants {
        let access = |granted| if granted == FolderAccess::Write { Access::Write } else { Access::Read };
        let (granted, holding) = (tenant.grants(), self.holding(tenant));
        let hosts = granted.hosts.iter().filter_map(|host| host.parse().ok()).collect();
        Grants {
            tenant: tenant.name().to_owned(),
            folders: granted.folders.into_iter().map(|it| (it.path, access(it.access))).collect(),
            hosts: Hosts::of_tenant(tenant.name(), hosts, holding.connections.clone()),
            forbidden: self.data_folder.clone(),
            open_files: holding.open_files.clone(),
        }
    }

    async fn load(
        &self,
        tenant: &Tenant,
        name: &str,
        hash: &str,
        allowance: &Arc<Allowance>,
    ) -> Result<Plugin, Unusable> {
        let missing =
            || format!("the server has no component {}; deploy the plugin again", shorten(hash.to_owned(), 64));
        let path = async || {
            let path = self.path(tenant, hash).await;
            path.map_err(|error| Fault::unavailable(format!("the plugin `{name}` cannot be fetched: {error}")))
        };
        let file = path().await?.ok_or_else(|| Unusable::Refused(missing()))?;
        let load = || {
            let (sandbox, shared) = (self.sandbox.clone(), allowance.clone());
            let (name, hash) = (name.to_owned(), hash.to_owned());
            self.in_turn(tenant, allowance, move || sandbox.load_precompiled(&name, &hash, &shared))
        };
        let mut loaded = load().await?;
        if let Err(LoadError::NotCompiled) = loaded {
            let (holding, owned_hash) = (self.holding(tenant), hash.to_owned());
            let is_whole = self.in_turn(tenant, allowance, move || holding.shelf.verify(&owned_hash)).await?;
            let unread = |error| Fault::unavailable(format!("the server cannot read a component: {error}"));
            // A node of a cluster can fetch it again.
            if !is_whole.map_err(unread)? && path().await?.is_none() {
                return Err(Unusable::Refused(format!("its file was damaged, so {}", missing())));
            }
            self.compile(tenant, hash, &file).await?;
            loaded = load().await?;
        }
        loaded.map_err(|error| match error {
            LoadError::Unavailable(fault) => fault.into(),
            LoadError::NotCompiled => Fault::unavailable("the server lost a plugin's machine code; try again").into(),
            error => Unusable::Refused(error.to_string()),
        })
    }

    /// Makes sure that the component in `file`, which has this hash, has machine code.
    pub(super) async fn compile(&self, tenant: &Tenant, hash: &str, file: &Path) -> Result<(), Unusable> {
        if self.sandbox.is_precompiled(hash) {
            return Ok(());
        }
        let _turn = self.compiling.take(&self.holding(tenant).compiling, &tenant.cpu).await;
        // Whoever was ahead may have had the same one.
        if self.sandbox.is_precompiled(hash) { Ok(()) } else { self.compiler.compile(file, &tenant.cpu).await }
    }

    /// For work that blocks, and may run a plugin within `allowance`. The tenant pays for both.
    async fn in_turn<T: Send + 'static>(
        &self,
        tenant: &Tenant,
        allowance: &Arc<Allowance>,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Fault> {
        let turn = self.planning.take(&self.holding(tenant).planning, &tenant.cpu).await;
        let (account, allowance) = (tenant.cpu.clone(), allowance.clone());
        let spent =
            move || allowance.spent() + Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default();
        let done = tokio::task::spawn_blocking(move || {
            let (_turn, before, done) = (turn, spent(), work());
            account.charge(spent().saturating_sub(before));
            done
        });
        done.await.map_err(|error| Fault::unavailable(format!("planning was cut short: {error}")))
    }
}
