//! Holds a tenant to its quotas across all nodes, each of which advertises what it uses.
//!
//! Bytes that are held elsewhere are charged here too. Rates are divided: a node may have what the others leave, or
//! an equal part with those that want more.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Instant,
};

use arashi_cluster::Node;
use arashi_model::Charge;
use arashi_state::StorageCharge;
use serde::{Deserialize, Serialize};

use crate::tenants::{
    Tenant,
    meter::{Elsewhere, Tally, Totals},
};

const NOTE: &str = "use";
/// A note is part of the lease, which must fit one message.
const MAX_ADVERTISED: usize = 2048;
/// How much of a rate is its latest sample.
const SMOOTHING: f64 = 0.5;

pub struct QuotaSharing {
    node: Node,
    /// By tenant's id.
    accounts: HashMap<u64, Account>,
}

/// One tenant's, at one node.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Use {
    memory: u64,
    stored: u64,
    cores: f64,
    requests: f64,
    is_throttled: bool,
    unsaved: Option<Tally>,
}

struct Account {
    tenant: Arc<Tenant>,
    own: Use,
    sampled: (Instant, Totals),
    memory_elsewhere: Charge,
    stored_elsewhere: StorageCharge,
}

impl QuotaSharing {
    pub fn new(node: Node) -> Self {
        Self { node, accounts: HashMap::new() }
    }

    /// `not_own` gives the stored bytes that are charged here and are not this node's to advertise: those of replicas,
    /// which their owners advertise, and those that every node counts for itself.
    pub fn balance(&mut self, tenants: Vec<Arc<Tenant>>, not_own: impl Fn(&Tenant) -> (u64, u64)) {
        let others = self.node.up().into_iter().filter(|member| member.id != *self.node.id());
        let notes: Vec<BTreeMap<String, Use>> = others.filter_map(|member| member.note(NOTE)).collect();
        let (mut former, mut note) = (std::mem::take(&mut self.accounts), Vec::new());
        for tenant in tenants {
            let (id, (replicas, common)) = (tenant.id(), not_own(&tenant));
            let (mut account, key) = (former.remove(&id).unwrap_or_else(|| Account::new(tenant)), format!("{id:x}"));
            account.sample(replicas + common);
            account.allow_for(&Vec::from_iter(notes.iter().filter_map(|note| note.get(&key))), replicas);
            note.extend((account.own != Use::default()).then(|| (key, account.own.clone())));
            self.accounts.insert(id, account);
        }
        note.sort_by_key(|(_, used)| Reverse(used.memory + used.stored));
        self.node.advertise(NOTE, &BTreeMap::from_iter(note.into_iter().take(MAX_ADVERTISED)));
    }
}

impl Account {
    fn new(tenant: Arc<Tenant>) -> Self {
        Self {
            own: Use::default(),
            sampled: (Instant::now(), tenant.used()),
            memory_elsewhere: Charge::new(tenant.memory.clone()),
            stored_elsewhere: StorageCharge::new(tenant.storage.clone()),
            tenant,
        }
    }

    fn sample(&mut self, not_own: u64) {
        let (tenant, used) = (&self.tenant, self.tenant.used());
        let (then, earlier) = std::mem::replace(&mut self.sampled, (Instant::now(), used));
        let (more, seconds) = (used.beyond(earlier), then.elapsed().as_secs_f64().max(1e-3));
        // Rounded down, so that it comes to rest at zero.
        let rate = |old: f64, amount: f64| ((old + (amount / seconds - old) * SMOOTHING) * 1e3).floor() / 1e3;
        self.own = Use {
            memory: tenant.memory.used().saturating_sub(self.memory_elsewhere.bytes()) as u64,
            stored: tenant.storage.used().saturating_sub(self.stored_elsewhere.bytes() + not_own),
            cores: rate(self.own.cores, more.cpu_seconds),
            requests: rate(self.own.requests, more.requests.saturating_sub(more.requests_refused) as f64),
            is_throttled: tenant.cpu.is_throttled(),
            unsaved: tenant.meter.unsaved(used),
        };
    }

    fn allow_for(&mut self, others: &[&Use], replicas: u64) {
        let (tenant, quotas) = (&self.tenant, self.tenant.quotas());
        self.memory_elsewhere.set(others.iter().map(|other| other.memory as usize).sum());
        self.stored_elsewhere.set(others.iter().map(|other| other.stored).sum::<u64>().saturating_sub(replicas));
        match quotas.cpu_cores {
            Some(cores) => tenant.cpu.set_share(share(cores, others.iter().map(|other| other.cores))),
            None => tenant.cpu.set_limit(None),
        }
        let requests = |quota| share(quota as f64, others.iter().map(|other| other.requests)) / quota as f64;
        tenant.traffic.set_share(quotas.requests_per_second.filter(|quota| *quota > 0).map_or(1.0, requests));
        tenant.meter.set_elsewhere(Elsewhere {
            tallies: others.iter().filter_map(|other| other.unsaved).collect(),
            is_throttled: others.iter().any(|other| other.is_throttled),
        });
    }
}

/// The most that one node may use, if no other may go on using more than it.
fn share(quota: f64, others: impl Iterator<Item = f64>) -> f64 {
    let mut others = Vec::from_iter(others);
    others.sort_by(f64::total_cmp);
    let (mut left, mut rivals) = (quota, others.len() as f64 + 1.0);
    for used in others {
        if used * rivals < left {
            (left, rivals) = (left - used, rivals - 1.0);
        }
    }
    left / rivals
}

#[cfg(test)]
mod tests {
    use super::share;

    #[test]
    fn nodes_that_act_on_old_news_settle_on_fair_shares_that_fill_the_quota() {
        let hungry = f64::INFINITY;
        for (wanted, fair) in [
            (vec![hungry, 0.0, 0.0], vec![12.0, 0.0, 0.0]),
            (vec![hungry, hungry, hungry], vec![4.0, 4.0, 4.0]),
            (vec![hungry, 2.0, hungry, 0.0], vec![5.0, 2.0, 5.0, 0.0]),
            (vec![7.0, 1.0, 3.0], vec![7.0, 1.0, 3.0]),
            (vec![9.0, 1.0, 5.0], vec![6.0, 1.0, 5.0]),
        ] {
            for start in [0.0, 12.0] {
                let mut used = vec![start; wanted.len()];
                for _ in 0..4 {
                    let others = |me| used.iter().enumerate().filter(move |(node, _)| *node != me).map(|(_, it)| *it);
                    used = wanted.iter().enumerate().map(|(me, it)| share(12.0, others(me)).min(*it)).collect();
                }
                assert_eq!(used, fair, "from {start}");
            }
        }
    }
}
