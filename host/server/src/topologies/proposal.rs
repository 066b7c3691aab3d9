//! A revision that someone wants, and all that can be checked while the current one still runs.

use std::sync::Arc;

use arashi_engine::rehearse;
use arashi_model::{FaultKind, Level, LogOutlet, Store};
use arashi_state::KvStore;

use super::{
    Topology,
    claims::Claim,
    engine::grace,
    folder::Folder,
    home::{Home, Planned},
    keeper::Keeper,
    migration::{Migration, Moment},
    outline::Outline,
    saved::{Heading, MAX_HEADING_BYTES, Next, Revision, Standing, Wishes},
};
use crate::{
    ApiError,
    api::{Change, ChangeKind, Deployed, Phase, SwitchOptions},
    files::blocking,
    tenants::check_name,
    timestamp,
};

pub(super) struct Proposal {
    pub revision: Revision,
    pub planned: Planned,
    pub options: SwitchOptions,
    pub is_inactive: bool,
    pub wishes: Wishes,
    /// The revision that must still be current, if this one was derived from it.
    pub base: Option<u64>,
    /// Its number, if it is an earlier revision.
    pub number: Option<u64>,
}

impl Proposal {
    pub async fn new(home: &Home, mut revision: Revision, options: SwitchOptions) -> Result<Self, ApiError> {
        grace(options.grace_ms)?;
        let planned = home.plan(&revision.source, &revision.parallelism).await?;
        check_name("topology", &planned.plan.graph.name)?;
        let tenant = home.tenant.clone();
        blocking(move || {
            revision.outline = Outline::new(&planned.plan, &revision.source.plugins, &tenant);
            let (is_inactive, wishes, base, number) = Default::default();
            Ok(Self { revision, planned, options, is_inactive, wishes, base, number })
        })
        .await
    }

    pub fn name(&self) -> &str {
        &self.planned.plan.graph.name
    }

    pub fn heading(&self, previous: Option<u64>) -> Heading {
        let plan = &self.planned.plan;
        Heading {
            previous,
            deployed_at: timestamp::now(),
            guarantee: plan.graph.settings.guarantee.name().to_owned(),
            tasks: self.planned.tasks(),
            queries: plan.queries.iter().map(|query| query.name.clone()).collect(),
            plugins: self.revision.source.plugins.clone(),
            parallelism: self.revision.parallelism.clone(),
            bytes: self.revision.bytes(),
        }
    }

    /// Checks it against the quotas and what is stored, and opens each of its bolts once.
    pub async fn check(&self, home: &Home, current: Option<&Topology>) -> Result<(), ApiError> {
        let heading = self.heading(None);
        if !heading.is_in_bounds() {
            return Err(ApiError::too_large(format!(
                "the names of its plugins, queries and rebalanced parts are over the limit of {} KiB",
                MAX_HEADING_BYTES >> 10
            )));
        }
        home.check_claim(self.name(), &Claim::alive(&heading))?;
        let (graph, options) = (self.planned.graph.clone(), self.options.clone());
        let store = match self.stored(home, current).await? {
            Some(store) => {
                let survey = move || Migration::new(&store, &graph, &options, Moment::Running).map(|_| store);
                blocking(survey).await? as Arc<dyn Store>
            }
            None => match options.rename.keys().chain(&options.drop).next() {
                Some(name) => {
                    let topology = &graph.name;
                    let message = format!("`{topology}` is a new topology, so it has no `{name}` to rename or drop");
                    return Err(ApiError::unprocessable(message));
                }
                None => arashi_state::memory_store(),
            },
        };
        let logs: Arc<dyn LogOutlet> = current.map_or(Arc::new(Unheard), |it| it.log.clone());
        match rehearse(&self.planned.graph, &home.environment(store, Some(logs))).await {
            // The current revision may be holding the very memory that this one will have.
            Err(fault) if fault.kind == FaultKind::Unavailable && current.is_some() => Ok(()),
            rehearsed => rehearsed.map_err(|fault| cannot_start(current.is_some(), &fault.message)),
        }
    }

    /// On a single server, `arashi run` may have left a store for a topology that was never deployed.
    async fn stored(&self, home: &Home, current: Option<&Topology>) -> Result<Option<Arc<KvStore>>, ApiError> {
        if let Some(topology) = current {
            return topology.keeper.open_store().await.map(Some);
        }
        let is_left = home.commons.site.is_none() && home.tenant.stores.exists(self.name())?;
        if is_left { Folder::new(&home.tenant, self.name()).open_store().await.map(Some) } else { Ok(None) }
    }

    /// The switch that it takes, and how to report that.
    pub async fn next_after(&self, current: Option<&Topology>) -> Result<(Next, Deployed), ApiError> {
        let record = current.map(Topology::record).unwrap_or_default();
        let old = match current {
            // A revision whose file is damaged can still be replaced.
            Some(topology) => topology.keeper.read_revision(record.revision).await.ok(),
            None => None,
        };
        let is_same = |old: &Revision| {
            let new = &self.revision;
            (&old.source, &old.parallelism, &old.outline) == (&new.source, &new.parallelism, &new.outline)
        };
        let number = self.number.or(old.as_ref().is_some_and(is_same).then_some(record.revision));
        let is_inactive = self.is_inactive || (self.base.is_some() && record.status == Standing::Inactive);
        let next = Next {
            id: getrandom::u64().map_err(|error| ApiError::internal(format!("there is no randomness: {error}")))?,
            revision: number.unwrap_or(record.revisions.last_key_value().map_or(1, |(last, _)| last + 1)),
            status: if is_inactive { Standing::Inactive } else { Standing::Active },
            is_new: number.is_none(),
            wishes: self.wishes.clone(),
        };

        let mut changes = old.unwrap_or_default().outline.changes_to(&self.revision.outline);
        if record.heading().is_none() {
            changes.retain(|it| !matches!(it.kind, ChangeKind::Setting | ChangeKind::Config));
        }
        let order = |kind, name: &String, to| Change { kind, name: name.clone(), from: None, to };
        changes.extend(self.options.rename.iter().map(|(old, new)| order(ChangeKind::Rename, old, Some(new.clone()))));
        changes.extend(self.options.drop.iter().map(|name| order(ChangeKind::Drop, name, None)));
        let deployed = Deployed {
            name: self.name().to_owned(),
            revision: next.revision,
            previous_revision: record.heading().map(|_| record.revision),
            dry_run: self.options.dry_run,
            status: if is_inactive { Phase::Inactive } else { Phase::Active },
            guarantee: self.planned.plan.graph.settings.guarantee.name().to_owned(),
            changes,
            notes: self.planned.plan.notes.clone(),
            paused_ms: None,
        };
        Ok((next, deployed))
    }
}

/// A topology has no log before it exists, and its lines do not belong in the server's.
pub(super) struct Unheard;

impl LogOutlet for Unheard {
    fn write(&self, _: Level, _: &str, _: usize, _: &str) {}
}

pub(super) fn cannot_start(has_old: bool, reason: &str) -> ApiError {
    ApiError::conflict(match has_old {
        true => format!("the new revision cannot start, so the current one stays: {reason}"),
        false => format!("the topology cannot start: {reason}"),
    })
}
