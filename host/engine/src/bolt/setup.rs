//! Makes a bolt's task from the graph and from what the last run left.

use std::{ops::Range, sync::Arc};

use arashi_model::{Body, Fault, Grouping, Guarantee, Node, OperatorFactory, key};

use super::{Bolt, appetite::Appetite, chores::Ticker, finish::Finished, holds::Holds, outbox::Outbox};
use crate::{
    stored::{RecoveredNode, Revival},
    time::InputProgress,
    worker::Worker,
};

/// Random numbers that name a topology's history and this run of it, in sinks' delivery ids.
#[derive(Clone, Copy)]
pub struct Identity {
    pub lineage: u64,
    pub run: u64,
}

impl Bolt {
    /// Takes its share out of `recovered`.
    pub fn new(
        worker: Worker,
        factory: Arc<dyn OperatorFactory>,
        identity: Identity,
        recovered: &mut RecoveredNode,
    ) -> Result<Self, Fault> {
        let (run, node, index) = (&worker.run, worker.spec(), worker.task.index);
        let (groups, is_sink) = (key_groups(node, index), matches!(node.body, Body::Sink(_)));
        let keyed_nodes = run.graph.nodes.iter().filter(|node| node.keyed.is_some()).count().max(1);
        let share = |bytes: usize| bytes / keyed_nodes * groups.len() / key::KEY_GROUPS;
        let cache_bytes = share(run.graph.settings.state_cache_bytes);
        // A commit waits for the tuples in flight, so most of the quota must be left for what they change.
        let quota_bytes = worker.task.memory.limit().map_or(usize::MAX, |limit| share(limit / 8));
        let open_state = || run.environment.store.task_state(&node.name, groups.clone(), cache_bytes);
        let is_own_group = |group: &u64, _: &mut _| groups.contains(&(*group as u16));
        let outputs =
            recovered.outputs.extract_if(.., |output| output.task as usize % node.parallelism == index).collect();
        let is_own = |revival: &mut Revival| match revival.tuple.key.as_deref().filter(|_| node.keyed.is_some()) {
            Some(key) => groups.contains(&key::group(key)),
            None => revival.task % node.parallelism == index,
        };
        let mut revivals: Vec<_> = recovered.revivals.extract_if(.., is_own).collect();
        revivals.reverse();
        Ok(Self {
            revivals,
            identity,
            factory,
            instance: None,
            is_fresh: false,
            is_sink,
            stages_input: is_sink && !node.features.discards && run.guarantee() == Guarantee::ExactlyOnce,
            sink_position: recovered.sink_positions.remove(&(index as u64)),
            state: (!groups.is_empty()).then(open_state).transpose()?,
            max_uncommitted_bytes: quota_bytes.min(cache_bytes / 2),
            times: recovered.record.times,
            inputs: InputProgress::new(worker.mailbox(), worker.wiring(), recovered.record.times.watermark),
            newest_epoch: 0,
            received: 0,
            next_id: 0,
            stash: Default::default(),
            holds: Holds::new(run.graph.settings.timeout),
            outbox: Outbox::new(index as u64, &recovered.delivered, outputs),
            ticker: node.tick.filter(|_| !is_sink).map(Ticker::new),
            finished: Finished {
                keys: recovered.finished_keys.extract_if(.., is_own_group).collect(),
                task_round: recovered.finished_tasks.remove(&(index as u64)),
            },
            finishing: None,
            early_end: None,
            input_job: None,
            chore_job: None,
            chores_in_a_row: 0,
            input_appetite: if node.features.is_remote { Appetite::remote() } else { Appetite::default() },
            chore_appetite: Default::default(),
            timer_page: 1,
            blocked_since: None,
            groups,
            worker,
        })
    }
}

/// The key groups whose state a task keeps.
fn key_groups(node: &Node<Body>, task: usize) -> Range<u16> {
    let is_global = node.inputs.iter().all(|input| input.grouping == Grouping::Global);
    match node.keyed {
        Some(_) if !is_global => key::groups_of(task, node.parallelism),
        Some(_) if task == 0 => key::groups_of(0, 1),
        _ => 0..0,
    }
}
