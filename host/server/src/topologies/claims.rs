//! What a tenant's topologies take of its quotas, and which of them has each query's name.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::saved::{Heading, Record};
use crate::{ApiError, api::Quotas};

/// How many killed topologies a tenant with a quota may keep on top of it.
const MAX_KILLED: u64 = 100;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Claim {
    is_alive: bool,
    tasks: u64,
    queries: Vec<String>,
}

impl Claim {
    pub fn alive(heading: &Heading) -> Self {
        Self { is_alive: true, tasks: heading.tasks as u64, queries: heading.queries.clone() }
    }

    pub fn of(record: &Record) -> Option<Self> {
        let claim = record.heading().filter(|_| record.is_alive()).map(Self::alive);
        record.exists().then(|| claim.unwrap_or_default())
    }

    /// Enough for whichever of the two the topology ends up with.
    pub fn or(mut self, other: &Self) -> Self {
        self.is_alive |= other.is_alive;
        self.tasks = self.tasks.max(other.tasks);
        self.queries.extend(other.queries.iter().cloned());
        self
    }
}

#[derive(Default)]
pub(super) struct Claims {
    by_topology: HashMap<String, Claim>,
    by_query: HashMap<String, String>,
}

impl Claims {
    /// The topologies that are not killed, and their tasks.
    pub fn usage(&self) -> (u64, u64) {
        let add = |(alive, tasks), claim: &Claim| (alive + u64::from(claim.is_alive), tasks + claim.tasks);
        self.by_topology.values().fold((0, 0), add)
    }

    pub fn owner(&self, query: &str) -> Option<String> {
        self.by_query.get(query).cloned()
    }

    /// A topology may always keep what it has, even under a quota that has since been lowered.
    pub fn check(&self, topology: &str, claim: &Claim, quotas: &Quotas) -> Result<(), ApiError> {
        let (held, (alive, tasks)) = (self.by_topology.get(topology), self.usage());
        let (was_alive, held_tasks) = held.map_or((false, 0), |held| (held.is_alive, held.tasks));
        if let Some(limit) = quotas.topologies {
            if claim.is_alive && !was_alive && alive >= limit {
                let message = format!("the topologies quota of {limit} is full; kill one, or ask for a larger quota");
                return Err(ApiError::quota("topologies", message));
            }
            if held.is_none() && self.by_topology.len() as u64 >= limit.saturating_add(MAX_KILLED) {
                let message = format!(
                    "the topologies quota leaves room for only {MAX_KILLED} killed ones; \
                     remove one with `arashi kill --delete-state`"
                );
                return Err(ApiError::quota("topologies", message));
            }
        }
        let others = tasks - held_tasks;
        if let Some(limit) = quotas.tasks.filter(|limit| claim.tasks > held_tasks && others + claim.tasks > *limit) {
            let message = format!(
                "`{topology}` needs {} tasks, but the tasks quota is {limit} and other topologies have {others}; \
                 lower its parallelism, kill another, or ask for a larger quota",
                claim.tasks
            );
            return Err(ApiError::quota("tasks", message));
        }
        let mut owners = claim.queries.iter().filter_map(|query| self.by_query.get_key_value(query));
        match owners.find(|(_, owner)| *owner != topology) {
            Some((query, owner)) => Err(ApiError::conflict(format!(
                "the topology `{owner}` already has a query named `{query}`; rename the query, or kill `{owner}`"
            ))),
            None => Ok(()),
        }
    }

    /// Adds to what a topology has, so that it can still go either way.
    pub fn reserve(&mut self, topology: &str, claim: Claim, quotas: &Quotas) -> Result<(), ApiError> {
        self.check(topology, &claim, quotas)?;
        let claim = self.by_topology.get(topology).into_iter().fold(claim, Claim::or);
        self.set(topology, Some(claim));
        Ok(())
    }

    pub fn set(&mut self, topology: &str, claim: Option<Claim>) {
        for query in self.by_topology.remove(topology).into_iter().flat_map(|held| held.queries) {
            self.by_query.remove(&query);
        }
        if let Some(claim) = claim {
            self.by_query.extend(claim.queries.iter().map(|query| (query.clone(), topology.to_owned())));
            self.by_topology.insert(topology.to_owned(), claim);
        }
    }
}
