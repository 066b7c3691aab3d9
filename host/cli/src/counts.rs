//! What each component did, as the summary of a run and `status` show it.

use arashi_model::Reading;
use arashi_server::api::ComponentCounts;

use crate::table::{Table, counted, grouped};

type Count = fn(&ComponentCounts) -> u64;

/// The table leaves out those after the third where they are all zero.
const COUNTS: [(&str, Count); 11] = [
    ("tasks", |it| it.tasks as u64),
    ("executed", |it| it.executed),
    ("emitted", |it| it.emitted),
    ("acked", |it| it.acked),
    ("failed", |it| it.failed),
    ("replayed", |it| it.replayed),
    ("late", |it| it.late),
    ("dead letters", |it| it.dead_letters),
    ("dropped", |it| it.dropped),
    ("restarts", |it| it.restarts),
    ("log lines left out", |it| it.log_lines_left_out),
];
const ALWAYS_SHOWN: usize = 3;

/// A table, then the reason for each component's last restart, then plugins' own metrics.
pub fn lines(components: &[ComponentCounts]) -> Vec<String> {
    let mut table = Table::new(components).left("component", |it| &it.name);
    for (index, (heading, count)) in COUNTS.into_iter().enumerate() {
        if index < ALWAYS_SHOWN || components.iter().any(|it| count(it) > 0) {
            table = table.right(heading, |it| grouped(count(it)));
        }
    }
    let restart = |it: &ComponentCounts| {
        let reason = it.last_restart_reason.as_ref()?;
        Some(format!("{}: {}; the last reason: {reason}", it.name, counted(it.restarts, "restart")))
    };
    let remarks = components.iter().filter_map(restart).chain(components.iter().flat_map(metrics));
    table.lines().into_iter().chain(remarks).collect()
}

fn metrics(component: &ComponentCounts) -> impl Iterator<Item = String> {
    component.metrics.iter().map(|(name, reading)| match reading {
        Reading::Counter(value) | Reading::Gauge(value) => format!("{}: {name} = {value}", component.name),
        Reading::Histogram(it) => {
            let mean = it.mean().unwrap_or_default() as f32;
            format!("{}: {name} has {}, with a mean of {mean}", component.name, counted(it.count, "value"))
        }
    })
}
