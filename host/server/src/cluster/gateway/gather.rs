//! Lists and metrics, from every node that has a part of them.
//!
//! The directory says what exists and whom to ask. So a topology is there once, even while it moves, and is still
//! there when its owner is not.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use arashi_model::{Fault, FaultKind};
use futures_util::future::join_all;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    ApiError, App,
    api::{Activity, TopologyOverview, TopologySummary},
    files::blocking,
    inspect::Subject,
    metrics::prometheus::{self, Scrape, Scraped},
    tenants::Tenant,
};

const PATIENCE: Duration = Duration::from_secs(3);

/// A topology's tenant and name.
type Name = (String, String);

/// Something that each node says of its own topologies.
trait Report: Serialize + DeserializeOwned + Send + 'static {
    const SERVICE: &str;

    /// It may block.
    fn of(subjects: Vec<(Name, Subject)>) -> Result<Self, ApiError>;
}

impl Report for Vec<TopologySummary> {
    const SERVICE: &str = "summaries";

    fn of(subjects: Vec<(Name, Subject)>) -> Result<Self, ApiError> {
        Ok(subjects.iter().map(|(_, subject)| subject.status().summary).collect())
    }
}

impl Report for Vec<TopologyOverview> {
    const SERVICE: &str = "overviews";

    fn of(subjects: Vec<(Name, Subject)>) -> Result<Self, ApiError> {
        Ok(subjects.iter().map(|(_, subject)| subject.overview()).collect())
    }
}

/// Prometheus's text, and the topologies that are in it.
impl Report for (String, Vec<Name>) {
    const SERVICE: &str = "metrics";

    fn of(subjects: Vec<(Name, Subject)>) -> Result<Self, ApiError> {
        let topologies = subjects.iter().map(|((tenant, _), subject)| Scraped::of(tenant, subject)).collect();
        let text = Scrape { topologies, ..Scrape::default() }.into_text()?;
        Ok((text, subjects.into_iter().map(|(name, _)| name).collect()))
    }
}

impl App {
    pub(crate) fn serve_reports(&self) {
        self.serve::<Vec<TopologySummary>>();
        self.serve::<Vec<TopologyOverview>>();
        self.serve::<(String, Vec<Name>)>();
    }

    /// By name.
    pub(crate) async fn summaries(&self, tenant: &Tenant) -> Result<Vec<TopologySummary>, ApiError> {
        if self.cluster.is_none() {
            return Ok(self.topologies.summaries(tenant));
        }
        self.overlay(tenant, |summary| summary, |summary: &TopologySummary| &summary.name).await
    }

    /// By name.
    pub(crate) async fn overviews(&self, tenant: &Tenant) -> Result<Vec<TopologyOverview>, ApiError> {
        let idle = |summary| TopologyOverview { summary, activity: Activity::default(), bottleneck: None };
        self.overlay(tenant, idle, |overview: &TopologyOverview| &overview.summary.name).await
    }

    /// The metrics of these tenants and their topologies, added to those that `scrape` has.
    pub(crate) async fn scrape(
        &self,
        tenants: Vec<Arc<Tenant>>,
        only: Option<String>,
        mut scrape: Scrape,
    ) -> Result<String, ApiError> {
        let mut wanted = Vec::new();
        for tenant in &tenants {
            let all = self.topologies.summaries(tenant).into_iter();
            let all = all.filter(|it| only.as_ref().is_none_or(|name| *name == it.name));
            wanted.extend(all.map(|summary| (tenant.name().to_owned(), summary)));
        }
        let reports = self.gather::<(String, Vec<Name>)>(wanted.iter().map(|(tenant, it)| (&**tenant, it))).await?;
        let (mut texts, reached): (Vec<_>, Vec<_>) = reports.into_iter().unzip();
        let reached = BTreeSet::from_iter(reached.into_iter().flatten());
        let wanted = wanted.into_iter().map(|(tenant, summary)| (tenant, summary.name));
        scrape.unreached = wanted.filter(|name| !reached.contains(name)).collect();
        let app = self.clone();
        blocking(move || {
            scrape.tenants = tenants.iter().map(|tenant| app.describe_tenant(tenant)).collect();
            texts.insert(0, scrape.into_text()?);
            prometheus::merge(&texts)
        })
        .await
    }

    /// What the directory has of a topology stands in for a report that does not come.
    async fn overlay<T>(
        &self,
        tenant: &Tenant,
        stand_in: impl Fn(TopologySummary) -> T,
        name: impl Fn(&T) -> &String,
    ) -> Result<Vec<T>, ApiError>
    where
        Vec<T>: Report,
    {
        let listed = self.topologies.summaries(tenant);
        let reports = self.gather::<Vec<T>>(listed.iter().map(|summary| (tenant.name(), summary))).await?;
        let mut reported = BTreeMap::from_iter(reports.into_iter().flatten().map(|it| (name(&it).clone(), it)));
        let all = listed.into_iter().map(|mut summary| {
            reported.remove(&summary.name).unwrap_or_else(|| {
                if let (Some(owner), []) = (summary.nodes.first(), &summary.waiting[..]) {
                    summary.waiting.push(format!("its node `{owner}` has not reported on it"));
                }
                stand_in(summary)
            })
        });
        Ok(all.collect())
    }

    /// The reports of the owners that can be reached.
    async fn gather<R: Report>(
        &self,
        topologies: impl IntoIterator<Item = (&str, &TopologySummary)>,
    ) -> Result<Vec<R>, ApiError> {
        let mut by_owner = BTreeMap::<_, Vec<Name>>::new();
        for (tenant, summary) in topologies {
            by_owner
                .entry(summary.nodes.first().cloned().unwrap_or_default())
                .or_default()
                .push((tenant.to_owned(), summary.name.clone()));
        }
        let Some(cluster) = &self.cluster else {
            return Ok(vec![self.report(by_owner.into_values().flatten().collect()).await?]);
        };
        let calls = cluster.node.up().into_iter().filter_map(|member| {
            let names = by_owner.get(&member.id.name)?;
            Some(async move { cluster.node.call::<_, R>(&member.id, R::SERVICE, names, PATIENCE).await })
        });
        let reports = join_all(Vec::from_iter(calls)).await.into_iter();
        let is_unreached = |fault: &Fault| fault.kind == FaultKind::Unavailable;
        Ok(reports.filter(|report| !report.as_ref().is_err_and(is_unreached)).collect::<Result<_, _>>()?)
    }

    fn serve<R: Report>(&self) {
        let (Some(cluster), app) = (&self.cluster, self.clone()) else { return };
        cluster.node.serve(R::SERVICE, move |names| {
            let app = app.clone();
            async move { app.report::<R>(names).await.map_err(|error| Fault::invalid(error.to_string())) }
        });
    }

    /// Leaves out those that are not here.
    async fn report<R: Report>(&self, names: Vec<Name>) -> Result<R, ApiError> {
        let subjects = names.into_iter().filter_map(|name| {
            let tenant = self.tenants.get(&name.0).ok()?;
            let topology = self.topologies.get(&tenant, &name.1).ok()?;
            Some((name, Subject::served(self, &tenant, topology)))
        });
        let subjects = subjects.collect();
        blocking(move || R::of(subjects)).await
    }
}
