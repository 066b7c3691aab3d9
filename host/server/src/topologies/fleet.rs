//! One tenant's list of topologies, and the changes that add to it or take from it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::Path,
    sync::Arc,
    time::Duration,
};

use arashi_model::Level;
use axum::http::StatusCode;
use parking_lot::Mutex;

use super::{
    Topology,
    claims::Claim,
    cluster::Seat,
    engine::grace,
    folder::Folder,
    home::Home,
    proposal::Proposal,
    saved::{MAX_REVISIONS, Record, Revision, Standing, Wishes},
    topology::Held,
};
use crate::{
    ApiError,
    api::{Deploy, Deployed, Kill, Rebalance, Rollback, TopologyStatus},
    tenants::check_name,
};

pub struct Fleet {
    pub(super) home: Arc<Home>,
    /// With those whose first deploy is under way.
    topologies: Mutex<BTreeMap<String, Arc<Topology>>>,
}

impl Fleet {
    pub(super) fn new(home: Home) -> Self {
        Self { home: Arc::new(home), topologies: Mutex::default() }
    }

    /// Reads each topology's record. One that is damaged is listed as halted. It blocks.
    pub(super) fn recover(&self) -> io::Result<()> {
        let tenant = &self.home.tenant;
        let entries = match fs::read_dir(Folder::parent(tenant)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            entries => entries?,
        };
        for entry in entries {
            let name = entry?.file_name().to_string_lossy().into_owned();
            if check_name("topology", &name).is_err() {
                continue;
            }
            let record = Folder::new(tenant, &name).recover().unwrap_or_else(|error| {
                tracing::error!("the topology {name} of the tenant {} cannot be read: {error}", tenant.name());
                Record { status: Standing::Halted(error.to_string()), ..Record::default() }
            });
            if record.exists() {
                self.home.claims.lock().set(&name, Claim::of(&record));
                self.add(&Arc::new(Topology::new(self.home.clone(), name, record, None)));
            }
        }
        Ok(())
    }

    /// False if its name is taken.
    pub(super) fn add(&self, topology: &Arc<Topology>) -> bool {
        Arc::ptr_eq(self.topologies.lock().entry(topology.name.clone()).or_insert_with(|| topology.clone()), topology)
    }

    /// Also one that does not exist yet.
    pub(super) fn find(&self, name: &str) -> Option<Arc<Topology>> {
        self.topologies.lock().get(name).cloned()
    }

    pub(super) fn listed(&self) -> Vec<Arc<Topology>> {
        self.topologies.lock().values().cloned().collect()
    }

    /// Those that run, or may be about to.
    pub(super) fn stoppable(&self) -> Vec<Arc<Topology>> {
        self.listed().into_iter().filter(|topology| !topology.view.borrow().is_restoring).collect()
    }

    pub(super) fn get(&self, name: &str) -> Result<Arc<Topology>, ApiError> {
        let absence = || self.home.commons.absence(&self.home.tenant, name);
        self.find(name).filter(|topology| topology.exists()).ok_or_else(absence)
    }

    pub(super) fn plugins_in_use(&self) -> BTreeSet<String> {
        self.listed().iter().flat_map(|topology| Vec::from_iter(topology.view.borrow().record.plugins())).collect()
    }

    pub async fn deploy(&self, request: Deploy) -> Result<Deployed, ApiError> {
        let Deploy { source, inactive, node, nodes, options } = request;
        let (_change, wishes) = (self.home.begin_change()?, Wishes { node, nodes });
        match &self.home.commons.site {
            Some(site) => site.check_wishes(&wishes)?,
            None if wishes.is_empty() => {}
            None => return Err(ApiError::bad_request("this server is not in a cluster; leave out --node and --nodes")),
        }
        if [&source.folder, &source.working_folder].iter().any(|it| !it.is_empty() && Path::new(it).is_relative()) {
            return Err(ApiError::bad_request("`folder` and `working_folder` must be absolute paths"));
        }
        let proposal = Proposal::new(&self.home, Revision { source, ..Revision::default() }, options).await?;
        self.adopt(Proposal { is_inactive: inactive, wishes, ..proposal }).await
    }

    pub async fn rollback(&self, name: &str, request: Rollback) -> Result<Deployed, ApiError> {
        let (_change, topology) = (self.home.begin_change()?, self.get(name)?);
        let record = topology.expect_alive()?;
        topology.expect_right_node()?;
        let number = request.revision.or(record.heading().and_then(|heading| heading.previous));
        let number = number.ok_or_else(|| ApiError::conflict(format!("`{name}` has no earlier revision")))?;
        if !record.revisions.contains_key(&number) {
            let kept: Vec<_> = record.revisions.keys().map(u64::to_string).collect();
            return Err(ApiError::not_found(format!("`{name}` has no revision {number}; it has {}", kept.join(", "))));
        }
        let proposal = Proposal::new(&self.home, topology.keeper.read_revision(number).await?, request.options).await?;
        topology.expect_own(&proposal.planned)?;
        self.adopt(Proposal { base: Some(record.revision), number: Some(number), wishes: record.wishes, ..proposal })
            .await
    }

    pub async fn rebalance(&self, name: &str, request: Rebalance) -> Result<Deployed, ApiError> {
        let (_change, topology) = (self.home.begin_change()?, self.get(name)?);
        let Record { revision: base, wishes, .. } = topology.expect_alive()?;
        topology.expect_right_node()?;
        if request.parallelism.is_empty() {
            return Err(ApiError::bad_request("`parallelism` names no component"));
        }
        let mut revision = topology.keeper.read_revision(base).await?;
        let is_overridden =
            |step: &str| step.split_once('.').is_some_and(|(it, _)| request.parallelism.contains_key(it));
        revision.parallelism.retain(|name, _| !is_overridden(name));
        revision.parallelism.extend(request.parallelism);
        let proposal = Proposal::new(&self.home, revision, request.options).await?;
        topology.expect_own(&proposal.planned)?;
        self.adopt(Proposal { base: Some(base), wishes, ..proposal }).await
    }

    pub async fn kill(&self, name: &str, request: Kill) -> Result<TopologyStatus, ApiError> {
        let (grace, topology) = (grace(request.grace_ms)?, self.get(name)?);
        let mut held = topology.if_changeable(topology.seize(Duration::ZERO).await)?;
        let status = if request.delete_state { Standing::Deleted } else { Standing::Killed };
        topology.retire(&mut held, status, grace).await?;
        topology.say(Level::Info, "killed");
        if request.delete_state {
            self.remove(&topology, &mut held).await?;
            self.collect_components().await;
        }
        self.home.announce().await;
        Ok(topology.status())
    }

    async fn adopt(&self, proposal: Proposal) -> Result<Deployed, ApiError> {
        if let Some(site) = &self.home.commons.site {
            site.receive(self, &proposal).await?;
        }
        let current = self.get(proposal.name()).ok();
        proposal.check(&self.home, current.as_deref()).await?;
        if proposal.options.dry_run {
            return Ok(proposal.next_after(current.as_deref()).await?.1);
        }
        let (topology, mut held) = loop {
            let topology = self.entry(proposal.name());
            match topology.hold().await {
                // It was deleted meanwhile, so the name is free.
                Err(error) if error.status() == StatusCode::NOT_FOUND => {}
                held => break (topology, held?),
            }
        };
        let deployed = topology.switch(&mut held, proposal).await;
        if !topology.exists() {
            self.remove(&topology, &mut held).await?;
        }
        drop(held);
        self.home.announce().await;
        if topology.record().revisions.len() == MAX_REVISIONS {
            self.collect_components().await;
        }
        deployed
    }

    pub(super) fn entry(&self, name: &str) -> Arc<Topology> {
        let unborn = || {
            let seat = self.home.commons.site.clone().map(|site| Seat::unborn(site, self.home.clone(), name));
            Arc::new(Topology::new(self.home.clone(), name.to_owned(), Record::default(), seat))
        };
        self.topologies.lock().entry(name.to_owned()).or_insert_with(unborn).clone()
    }

    /// For one that is deleted, or never came to be.
    pub(super) async fn remove(&self, topology: &Arc<Topology>, held: &mut Held) -> Result<(), ApiError> {
        held.store = None;
        let cleared = topology.keeper.clear_away(&topology.record()).await;
        self.unlist(topology, held);
        cleared
    }

    pub(super) fn unlist(&self, topology: &Topology, held: &mut Held) {
        (held.is_gone, held.store) = (true, None);
        held.revision_files.set(0);
        held.record_memory.set(0);
        self.home.commons.logs.forget(&self.home.tenant, &topology.name);
        self.home.claims.lock().set(&topology.name, None);
        self.topologies.lock().remove(&topology.name);
    }

    async fn collect_components(&self) {
        let (home, in_use) = (self.home.clone(), self.plugins_in_use());
        let collected = tokio::task::spawn_blocking(move || home.commons.components.collect(&home.tenant, &in_use));
        collected.await.ok();
    }
}
