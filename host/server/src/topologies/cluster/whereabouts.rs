//! What any node can say about where topologies are.

use std::collections::BTreeMap;

use arashi_cluster::NodeId;

use super::{Site, directory::Listing};
use crate::{
    ApiError,
    api::{Deploy, Phase, TopologySummary},
    cluster::placement::Job,
    files::blocking,
    tenants::Tenant,
    topologies::{Topologies, home::parse, saved::Standing},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Whereabouts {
    Here,
    At(NodeId),
    /// It has no owner that can answer, for this reason. It will soon.
    Between(String),
    Nowhere,
}

#[derive(Clone, Debug, Default)]
pub struct NodeUsage {
    /// Those that it owns, or runs a part of.
    pub topologies: u64,
    /// Its share of those of the active ones.
    pub tasks: u64,
    /// As `TENANT/NAME`.
    pub pinned: Vec<String>,
}

impl Topologies {
    pub fn locate(&self, tenant: &Tenant, name: &str) -> Whereabouts {
        match &self.commons.site {
            Some(site) => site.whereabouts(tenant, name),
            None => self.get(tenant, name).map_or(Whereabouts::Nowhere, |_| Whereabouts::Here),
        }
    }

    pub fn locate_query(&self, tenant: &Tenant, query: &str) -> Whereabouts {
        let has_it = |listing: &Listing| {
            listing.record.is_alive()
                && listing.record.heading().is_some_and(|it| it.queries.iter().any(|it| it == query))
        };
        let own = self.find(tenant).and_then(|fleet| fleet.home.claims.lock().owner(query));
        let mut listed = self.commons.site.iter().flat_map(|site| site.directory.of(tenant));
        let topology = own.or_else(|| Some(listed.find(|listing| has_it(listing))?.name.clone()));
        topology.map_or(Whereabouts::Nowhere, |topology| self.locate(tenant, &topology))
    }

    /// The node for a deploy: the one that it names, or the topology's owner, or the one with least to do.
    pub async fn place(&self, tenant: &Tenant, deploy: &Deploy) -> Result<Whereabouts, ApiError> {
        let Some(site) = &self.commons.site else { return Ok(Whereabouts::Here) };
        let source = deploy.source.clone();
        let name = blocking(move || Ok(parse(&source).name().map(str::to_owned))).await?;
        site.mirror.refresh().await?;
        let mut survey = site.survey();
        let current = name.as_ref().and_then(|name| site.directory.get(tenant, name));
        // Whatever is wrong with the request, any node can say so.
        let node = match (current, &deploy.node) {
            (Some(listing), pin) if pin.is_none() || deploy.options.dry_run => return Ok(site.route(&listing)),
            (_, Some(pin)) => survey.node(pin),
            (_, None) => survey.layout.choose_owner(&Job::default()).and_then(|name| survey.node(&name)),
        };
        Ok(node.filter(|node| node != site.node.id()).map_or(Whereabouts::Here, Whereabouts::At))
    }

    /// Whether a restore in a cluster has placed it, and has neither started nor removed it.
    pub fn is_restoring(&self, tenant: &Tenant, name: &str) -> bool {
        self.commons.site.as_ref().and_then(|site| site.directory.get(tenant, name)).is_some_and(|it| it.is_restoring)
    }

    pub fn node_usage(&self) -> BTreeMap<String, NodeUsage> {
        let mut usage = BTreeMap::<_, NodeUsage>::new();
        let Some(survey) = self.commons.site.as_ref().map(|site| site.survey()) else { return usage };
        for (listing, job) in survey.listings.by_key.values().zip(&survey.jobs).filter(|(it, _)| it.exists()) {
            let nodes = if listing.record.status == Standing::Active { &job.nodes[..] } else { &job.nodes[..1] };
            for (index, node) in nodes.iter().enumerate() {
                let usage = usage.entry(node.clone()).or_default();
                usage.topologies += 1;
                usage.tasks += ((job.tasks + nodes.len() - 1 - index) / nodes.len()) as u64;
                if listing.record.wishes.node.as_ref() == Some(node) && index == 0 {
                    usage.pinned.push(format!("{}/{}", listing.tenant, listing.name));
                }
            }
        }
        usage
    }
}

impl Site {
    pub fn summaries(&self, tenant: &Tenant) -> Vec<TopologySummary> {
        let summary = |listing: &Listing| {
            let mut summary = TopologySummary { nodes: listing.nodes(), ..listing.record.summary(&listing.name) };
            if let (Phase::Active, Whereabouts::Between(reason)) = (summary.status, self.route(listing)) {
                (summary.status, summary.waiting) = (Phase::Starting, vec![reason]);
            }
            summary
        };
        self.directory.of(tenant).iter().filter(|listing| listing.exists()).map(|listing| summary(listing)).collect()
    }

    pub(super) fn whereabouts(&self, tenant: &Tenant, name: &str) -> Whereabouts {
        let listing = self.directory.get(tenant, name).filter(|listing| listing.exists());
        match self.seated(&(tenant.id(), name.to_owned())) {
            Some(topology) if topology.exists() => Whereabouts::Here,
            _ => listing.map_or(Whereabouts::Nowhere, |listing| self.route(&listing)),
        }
    }

    fn route(&self, listing: &Listing) -> Whereabouts {
        let (name, owner) = (&listing.name, &listing.owner);
        if self.seated(&listing.key()).is_some() {
            Whereabouts::Here
        } else if owner == self.node.id() {
            Whereabouts::Between(format!("`{name}` is moving between nodes"))
        } else if self.node.is_dead(owner) {
            Whereabouts::Between(format!("the node `{owner}` is down, and another is taking `{name}` over"))
        } else {
            Whereabouts::At(owner.clone())
        }
    }
}
