//! The other members' measurements, which the leader adds to its own.

use std::collections::BTreeMap;

use arashi_model::Reading;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{ComponentMetrics, Metrics, Status, flow::Wiring, run::Run};

#[derive(Serialize, Deserialize)]
pub struct Measurements {
    status: Status,
    components: Vec<ComponentMetrics>,
    /// By edge.
    tuples: Vec<u64>,
}

impl Measurements {
    pub fn of(run: &Run) -> Self {
        let Metrics { components, edges, .. } = run.metrics();
        Self { status: run.status(), components, tuples: edges.iter().map(|edge| edge.tuples).collect() }
    }
}

/// The latest, by member.
#[derive(Default)]
pub struct Measured(Mutex<BTreeMap<usize, Measurements>>);

impl Measured {
    pub fn set(&self, member: usize, measurements: Measurements) {
        self.0.lock().insert(member, measurements);
    }

    pub fn add_to_status(&self, status: &mut Status) {
        for Measurements { status: theirs, .. } in self.0.lock().values() {
            status.waiting.extend_from_slice(&theirs.waiting);
            for (component, theirs) in status.components.iter_mut().zip(&theirs.components) {
                component.add_counts(theirs);
                add_readings(&mut component.metrics, &theirs.metrics);
                if component.last_restart_reason.is_none() {
                    component.last_restart_reason.clone_from(&theirs.last_restart_reason);
                }
            }
        }
    }

    pub fn add_to_metrics(&self, wiring: &Wiring, metrics: &mut Metrics) {
        for (&member, Measurements { components, tuples, .. }) in self.0.lock().iter() {
            metrics.edges.iter_mut().zip(tuples).for_each(|(edge, tuples)| edge.tuples += tuples);
            for ((component, theirs), wired) in metrics.components.iter_mut().zip(components).zip(&wiring.nodes) {
                component.execute_seconds.merge(&theirs.execute_seconds);
                component.complete_seconds.merge(&theirs.complete_seconds);
                add_readings(&mut component.plugin, &theirs.plugin);
                for (index, _) in wired.tasks.clone().enumerate().filter(|&(_, task)| wiring.homes[task] == member) {
                    component.tasks[index] = theirs.tasks[index];
                }
            }
        }
    }
}

fn add_readings(all: &mut BTreeMap<String, Reading>, more: &BTreeMap<String, Reading>) {
    for (name, reading) in more {
        all.entry(name.clone()).and_modify(|sum| sum.merge(reading)).or_insert_with(|| reading.clone());
    }
}
