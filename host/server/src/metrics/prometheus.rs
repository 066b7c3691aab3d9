//! Samples in Prometheus's text format.

use std::{
    collections::BTreeMap,
    fmt::{self, Write},
};

use arashi_engine::TaskMetrics;
use arashi_model::{BUCKET_BOUNDS, Histogram, Lag, Reading};
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, NoLabelSet, prometheus_text},
    metrics::MetricType::{self, Counter, Gauge},
    registry::Registry,
};

use super::Sample;
use crate::{
    ApiError,
    api::{NodeInfo, NodeStatus, Phase, TenantInfo},
    inspect::Subject,
};

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
const MAX_BYTES: usize = 64 << 20;
/// A latency's buckets end at 500 s.
const LATENCY_BUCKETS: usize = 28;

#[derive(Debug, Default)]
pub struct Scrape {
    pub tenants: Vec<TenantInfo>,
    pub topologies: Vec<Scraped>,
    /// The tenant and name of each topology that no node has reported on.
    pub unreached: Vec<(String, String)>,
    pub nodes: Vec<NodeInfo>,
}

#[derive(Debug)]
pub struct Scraped {
    pub tenant: String,
    pub name: String,
    pub phase: Phase,
    pub sample: Sample,
}

impl Scraped {
    pub fn of(tenant: &str, subject: &Subject) -> Self {
        let summary = subject.status().summary;
        Self { tenant: tenant.to_owned(), name: summary.name, phase: summary.status, sample: subject.sample() }
    }
}

type Labels<'a> = Vec<(&'static str, &'a str)>;

/// Its name, its help, and its value where it has one. A counter's name gains `_total`.
type Family<T> = (&'static str, MetricType, &'static str, fn(&T) -> Option<f64>);

#[rustfmt::skip]
const OF_TASKS: [Family<TaskMetrics>; 19] = [
    ("tuples_executed", Counter, "Tuples that a task dealt with.", |it| Some(it.totals.executed as f64)),
    ("tuples_emitted", Counter, "Tuples that a task emitted.", |it| Some(it.totals.emitted as f64)),
    ("tuples_acked", Counter, "A task's roots that were fully processed.", |it| Some(it.totals.acked as f64)),
    ("tuples_failed", Counter, "Attempts that failed at a task.", |it| Some(it.totals.failed as f64)),
    ("tuples_replayed", Counter, "A task's roots that were sent again.", |it| Some(it.totals.replayed as f64)),
    ("tuples_late", Counter, "Tuples that missed their window.", |it| Some(it.totals.late as f64)),
    ("tuples_dropped", Counter, "Tuples given up on under best-effort.", |it| Some(it.totals.dropped as f64)),
    ("dead_letters", Counter, "Tuples that became dead letters.", |it| Some(it.totals.dead_letters as f64)),
    ("task_restarts", Counter, "Instances that were replaced.", |it| Some(it.totals.restarts as f64)),
    ("task_busy_seconds", Counter, "Time working or in line for a core.", |it| Some(it.totals.busy.as_secs_f64())),
    ("task_blocked_seconds", Counter, "Time held back by others.", |it| Some(it.totals.blocked.as_secs_f64())),
    ("task_waiting_seconds", Counter, "Time backing off after a failure.", |it| Some(it.totals.waiting.as_secs_f64())),
    ("task_cpu_seconds", Counter, "Time on a core.", |it| Some(it.totals.cpu.as_secs_f64())),
    ("task_queue_bytes", Gauge, "What waits in front of a task.", |it| Some(it.queue_bytes as f64)),
    ("task_state_bytes", Gauge, "State that is cached or not yet committed.", |it| Some(it.state_bytes as f64)),
    ("task_plugin_memory_bytes", Gauge, "The memory of a task's plugin.", |it| Some(it.plugin_bytes as f64)),
    ("task_watermark_timestamp_seconds", Gauge, "How far event time has got.", |it| Some(it.watermark? as f64 / 1e6)),
    ("source_lag_records", Gauge, "Records that a spout has yet to read.", |it| {
        if let Lag::Records(records) = it.lag? { Some(records as f64) } else { None }
    }),
    ("source_lag_bytes", Gauge, "Bytes that a spout has yet to read.", |it| {
        if let Lag::Bytes(bytes) = it.lag? { Some(bytes as f64) } else { None }
    }),
];

#[rustfmt::skip]
const OF_TOPOLOGIES: [Family<Scraped>; 3] = [
    ("topology_halted", Gauge, "1 while a topology is halted.", |it| Some(f64::from(it.phase == Phase::Halted))),
    ("topology_stored_bytes", Gauge, "What a topology keeps on disk.", |it| Some(it.sample.stored_bytes? as f64)),
    ("commit_age_seconds", Gauge, "How long the oldest uncommitted work has waited.", |it| {
        Some(it.sample.engine.commit_age.as_secs_f64())
    }),
];

#[rustfmt::skip]
const OF_TENANTS: [Family<TenantInfo>; 12] = [
    ("tenant_memory_bytes", Gauge, "Instances, queues and caches.", |it| Some(it.usage.memory_bytes as f64)),
    ("tenant_memory_quota_bytes", Gauge, "The quota of memory.", |it| Some(it.quotas.memory_bytes? as f64)),
    ("tenant_stored_bytes", Gauge, "What a tenant keeps on disk.", |it| Some(it.usage.stored_bytes as f64)),
    ("tenant_stored_quota_bytes", Gauge, "The quota of disk.", |it| Some(it.quotas.stored_bytes? as f64)),
    ("tenant_tasks", Gauge, "The tasks of a tenant's topologies.", |it| Some(it.usage.tasks as f64)),
    ("tenant_quota_tasks", Gauge, "The quota of tasks.", |it| Some(it.quotas.tasks? as f64)),
    ("tenant_topologies", Gauge, "Topologies that are not killed.", |it| Some(it.usage.topologies as f64)),
    ("tenant_quota_topologies", Gauge, "The quota of topologies.", |it| Some(it.quotas.topologies? as f64)),
    ("tenant_cpu_seconds", Counter, "Time on a core.", |it| Some(it.usage.cpu_seconds)),
    ("tenant_cpu_quota_cores", Gauge, "The quota of CPU.", |it| it.quotas.cpu_cores),
    ("tenant_requests", Counter, "Requests to the API.", |it| Some(it.usage.requests as f64)),
    ("tenant_requests_refused", Counter, "Requests over the quota.", |it| Some(it.usage.requests_refused as f64)),
];

#[rustfmt::skip]
const OF_NODES: [Family<NodeInfo>; 3] = [
    ("node_up", Gauge, "1 while a node holds its lease.", |it| Some(f64::from(it.status != NodeStatus::Down))),
    ("node_topologies", Gauge, "The topologies on a node.", |it| Some(it.topologies as f64)),
    ("node_tasks", Gauge, "The tasks on a node.", |it| Some(it.tasks as f64)),
];

enum Value<'a> {
    Number(f64),
    Latency(&'a Histogram),
    Histogram(&'a Histogram),
}

impl Scrape {
    pub fn into_text(self) -> Result<String, ApiError> {
        let (mut registry, mut text) = (Registry::default(), Bounded(String::new()));
        registry.register_collector(Box::new(self));
        prometheus_text::encode(&mut text, &registry).map(|()| text.0).map_err(too_large)
    }

    fn topologies(&self) -> impl Iterator<Item = (Labels<'_>, &Scraped)> {
        self.topologies.iter().map(|it| (vec![("tenant", &*it.tenant), ("topology", &*it.name)], it))
    }

    fn components(&self) -> impl Iterator<Item = (Labels<'_>, &arashi_engine::ComponentMetrics)> {
        self.topologies().flat_map(|(labels, topology)| {
            topology.sample.engine.components.iter().map(move |it| (with(&labels, "component", &it.name), it))
        })
    }

    fn queries(&self) -> impl Iterator<Item = (Labels<'_>, &crate::query::QueryReading)> {
        self.topologies().flat_map(|(labels, topology)| {
            topology.sample.queries.iter().map(move |it| (with(&labels, "query", &it.name), it))
        })
    }

    fn encode_presence(&self, out: &mut DescriptorEncoder) -> fmt::Result {
        let unreached = |value| {
            let labels = self.unreached.iter().map(|(tenant, name)| vec![("tenant", &**tenant), ("topology", &**name)]);
            labels.map(move |labels| (labels, Value::Number(value)))
        };
        let active =
            self.topologies().map(|(labels, it)| (labels, Value::Number(f64::from(it.phase == Phase::Active))));
        family(out, "topology_active", Gauge, "1 while a topology is active.", active.chain(unreached(0.0)))?;
        family(out, "topology_unreached", Gauge, "There while no node reports on a topology.", unreached(1.0))
    }

    fn encode_plugins_own(&self, out: &mut DescriptorEncoder) -> fmt::Result {
        let of_kind = |pick: fn(&Reading) -> Option<Value<'_>>| {
            let owners = self.components().map(|(labels, it)| (labels, &it.plugin));
            owners.chain(self.queries().map(|(labels, it)| (labels, &it.plugin))).flat_map(move |(labels, readings)| {
                readings.iter().filter_map(move |(name, reading)| Some((with(&labels, "name", name), pick(reading)?)))
            })
        };
        let counters = of_kind(|it| if let Reading::Counter(total) = it { Some(Value::Number(*total)) } else { None });
        family(out, "plugin_events", Counter, "Plugins' own counters.", counters)?;
        let gauges = of_kind(|it| if let Reading::Gauge(level) = it { Some(Value::Number(*level)) } else { None });
        family(out, "plugin_level", Gauge, "Plugins' own gauges.", gauges)?;
        let values = of_kind(|it| if let Reading::Histogram(it) = it { Some(Value::Histogram(it)) } else { None });
        family(out, "plugin_values", MetricType::Histogram, "Plugins' own histograms.", values)
    }

    fn encode_latencies(&self, out: &mut DescriptorEncoder) -> fmt::Result {
        let mut latency = |name, help, series: &mut dyn Iterator<Item = (Labels, &Histogram)>| {
            let series = series.filter(|(_, it)| it.count > 0).map(|(labels, it)| (labels, Value::Latency(it)));
            family(out, name, MetricType::Histogram, help, series)
        };
        let mut execute = self.components().map(|(labels, it)| (labels, &it.execute_seconds));
        latency("execute_duration_seconds", "Each tuple's share of the call that it was in.", &mut execute)?;
        let mut complete = self.components().map(|(labels, it)| (labels, &it.complete_seconds));
        latency("complete_duration_seconds", "From a root's emit to its ack.", &mut complete)?;
        let mut commit = self.topologies().map(|(labels, it)| (labels, &it.sample.engine.commit_seconds));
        latency("commit_duration_seconds", "From asking for snapshots until they are durable.", &mut commit)?;
        let mut query = self.queries().map(|(labels, it)| (labels, &it.seconds));
        latency("query_duration_seconds", "From a query's arguments to its answer.", &mut query)
    }
}

impl Collector for Scrape {
    fn encode(&self, mut out: DescriptorEncoder) -> fmt::Result {
        let tenants = || self.tenants.iter().map(|it| (vec![("tenant", &*it.name)], it));
        numbers(&mut out, &OF_TENANTS, tenants)?;
        numbers(&mut out, &OF_NODES, || self.nodes.iter().map(|it| (vec![("node", &*it.name)], it)))?;
        self.encode_presence(&mut out)?;
        numbers(&mut out, &OF_TOPOLOGIES, || self.topologies())?;
        let most_tasks = self.components().map(|(_, it)| it.tasks.len()).max().unwrap_or(0);
        let indices = Vec::from_iter((0..most_tasks).map(|index| index.to_string()));
        numbers(&mut out, &OF_TASKS, || {
            self.components().flat_map(|(labels, it)| {
                it.tasks.iter().zip(&indices).map(move |(task, index)| (with(&labels, "task", index), task))
            })
        })?;
        let failed = self.queries().map(|(labels, it)| (labels, Value::Number(it.failed as f64)));
        family(&mut out, "queries_failed", Counter, "Requests that got no answer.", failed)?;
        self.encode_latencies(&mut out)?;
        self.encode_plugins_own(&mut out)
    }
}

/// Joins texts that [`Scrape::into_text`] made. Prometheus wants all of a family together, under one heading.
pub fn merge(texts: &[String]) -> Result<String, ApiError> {
    let mut families = BTreeMap::<_, Vec<_>>::new();
    for text in texts {
        let mut rest = text.as_str();
        while let Some((heading, _)) = rest.split_once('\n') {
            let (family, later) = rest.split_at(rest.find("\n# HELP ").map_or(rest.len(), |end| end + 1));
            let parts = families.entry(heading).or_default();
            // Its first two lines are its help and its type.
            parts.extend(if parts.is_empty() { Some(family) } else { family.splitn(3, '\n').nth(2) });
            rest = later;
        }
    }
    let mut merged = Bounded(String::new());
    families.into_values().flatten().try_for_each(|part| merged.write_str(part)).map_err(too_large)?;
    Ok(merged.0)
}

fn too_large(_: fmt::Error) -> ApiError {
    let most = MAX_BYTES >> 20;
    ApiError::bad_request(format!("the metrics are over {most} MiB; ask for one tenant's, or add ?topology=NAME"))
}

fn numbers<'a, T: 'a, I: Iterator<Item = (Labels<'a>, &'a T)>>(
    out: &mut DescriptorEncoder,
    families: &[Family<T>],
    subjects: impl Fn() -> I,
) -> fmt::Result {
    families.iter().try_for_each(|&(name, kind, help, value)| {
        family(out, name, kind, help, subjects().filter_map(|(labels, it)| Some((labels, Value::Number(value(it)?)))))
    })
}

fn family<'a, 'v>(
    out: &mut DescriptorEncoder,
    name: &str,
    kind: MetricType,
    help: &str,
    series: impl Iterator<Item = (Labels<'a>, Value<'v>)>,
) -> fmt::Result {
    let (name, mut series) = (format!("arashi_{name}"), series.peekable());
    if series.peek().is_none() {
        return Ok(());
    }
    let mut family = out.encode_descriptor(&name, help, None, kind)?;
    series.try_for_each(|(labels, value)| {
        let mut one = family.encode_family(&labels)?;
        let (histogram, bounds) = match (value, kind) {
            (Value::Number(total), Counter) => return one.encode_counter::<NoLabelSet, _, f64>(&total, None),
            (Value::Number(level), _) => return one.encode_gauge(&level),
            (Value::Latency(it), _) => (it, &BUCKET_BOUNDS[..LATENCY_BUCKETS]),
            (Value::Histogram(it), _) => (it, &BUCKET_BOUNDS[..]),
        };
        let counts = histogram.buckets.iter().copied().chain(std::iter::repeat(0));
        let mut buckets = Vec::from_iter(bounds.iter().copied().zip(counts));
        buckets.push((f64::INFINITY, histogram.buckets.iter().skip(bounds.len()).sum()));
        one.encode_histogram::<NoLabelSet>(histogram.sum, histogram.count, &buckets, None)
    })
}

fn with<'a>(labels: &Labels<'a>, name: &'static str, value: &'a str) -> Labels<'a> {
    [labels.as_slice(), &[(name, value)]].concat()
}

struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MAX_BYTES { Err(fmt::Error) } else { self.0.write_str(text) }
    }
}
