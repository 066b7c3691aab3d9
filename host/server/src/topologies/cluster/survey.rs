//! The cluster's nodes and topologies at one moment, in the terms that placement needs.

use std::sync::Arc;

use arashi_cluster::{Member, NodeId};

use super::{
    Site,
    directory::{Listing, Listings},
};
use crate::{
    cluster::placement::{Job, Layout},
    tenants::Tenant,
    topologies::saved::Standing,
};

pub(super) struct Survey {
    pub listings: Arc<Listings>,
    /// One for each listing, in their order.
    pub jobs: Vec<Job>,
    pub layout: Layout,
    /// The nodes that are up, and not about to stop.
    pub staying: Vec<Member>,
}

impl Site {
    pub(super) fn survey(&self) -> Survey {
        let listings = self.directory.all();
        let jobs: Vec<_> = listings.by_key.values().map(|listing| self.job(listing)).collect();
        let staying: Vec<_> = self.node.up().into_iter().filter(|member| !member.is_leaving).collect();
        // With nowhere to drain to, work goes on where it can.
        let are_all_draining = staying.iter().all(|member| member.is_draining);
        let willing = staying.iter().filter(|member| are_all_draining || !member.is_draining);
        let layout = Layout::new(willing.map(|member| (member.id.name.clone(), member.cores)), &jobs);
        Survey { listings, jobs, layout, staying }
    }

    pub(super) fn job(&self, listing: &Listing) -> Job {
        let record = &listing.record;
        // A first deploy counts from when it is listed.
        let (revision, status) =
            record.next.as_ref().map_or((record.revision, &record.status), |next| (next.revision, &next.status));
        let heading = record.revisions.get(&revision).filter(|_| *status == Standing::Active);
        Job {
            tasks: heading.map_or(0, |heading| heading.tasks),
            cpu_quota: self.tenant_of(listing).and_then(|tenant| tenant.quotas().cpu_cores),
            is_pinned: record.wishes.node.is_some(),
            width: record.wishes.nodes.map(|nodes| nodes as usize),
            nodes: listing.nodes(),
        }
    }

    pub(super) fn tenant_of(&self, listing: &Listing) -> Option<Arc<Tenant>> {
        self.tenants.get(&listing.tenant).ok().filter(|tenant| tenant.id() == listing.tenant_id)
    }
}

impl Survey {
    pub fn node(&self, name: &str) -> Option<NodeId> {
        self.staying.iter().map(|member| &member.id).find(|id| id.name == name).cloned()
    }

    /// The node that it is pinned to, if that is there.
    pub fn pin(&self, listing: &Listing) -> Option<NodeId> {
        self.node(listing.record.wishes.node.as_ref()?)
    }

    /// For one that needs a new owner.
    pub fn heir(&mut self, listing: &Listing, job: &Job) -> Option<NodeId> {
        self.pin(listing).or_else(|| self.layout.choose_owner(job).and_then(|name| self.node(&name)))
    }
}
