//! Reads dead letters, and finds the components of those that are to be replayed.

use std::collections::BTreeSet;

use arashi_model::{Body, DeadLetter, Fault, Graph, MemoryBudget, Origin, Store};

use super::{
    Key, Kind, Letter, Recovered, Tuple,
    keys::Parts,
    recovery::{damaged, decode, input_of, scan},
};

pub struct Revival {
    pub number: u64,
    /// The task that failed it.
    pub task: usize,
    pub input: usize,
    pub origin: Option<Origin>,
    pub tuple: Tuple,
}

impl Letter {
    pub fn parse(&self) -> Result<DeadLetter, Fault> {
        serde_json::from_slice(&self.json).map_err(|_| damaged(Kind::DeadLetter))
    }
}

/// Visits them in order, for as long as `visit` says to go on.
pub fn scan_letters(
    store: &dyn Store,
    after: Option<u64>,
    mut visit: impl FnMut(u64, Letter) -> Result<bool, Fault>,
) -> Result<(), Fault> {
    scan(store, Kind::DeadLetter, after.map(|number| Key::numbered(Kind::DeadLetter, number)), |key, value| {
        let (number, letter) = Parts::of(key).number().zip(decode(&value)).ok_or_else(|| damaged(Kind::DeadLetter))?;
        visit(number, letter)
    })
}

impl Recovered {
    pub(super) fn read_revivals(
        &mut self,
        store: &dyn Store,
        graph: &Graph<Body>,
        memory: &MemoryBudget,
    ) -> Result<(), Fault> {
        let mut wanted = BTreeSet::new();
        scan(store, Kind::Revival, None, |key, _| {
            wanted.extend(Parts::of(key).number());
            Ok(true)
        })?;
        let Some(first) = wanted.first().copied() else { return Ok(()) };
        scan_letters(store, first.checked_sub(1), |number, letter| {
            if wanted.contains(&number)
                && let Some((node, revival)) = place(graph, number, letter.parse()?, letter)
            {
                self.nodes[node].bytes += revival.tuple.batch.bytes();
                self.nodes[node].revivals.push(revival);
                self.check_room(memory)?;
                wanted.remove(&number);
            }
            Ok(true)
        })?;
        self.unfit_revivals.extend(wanted);
        Ok(())
    }
}

fn place(graph: &Graph<Body>, number: u64, about: DeadLetter, letter: Letter) -> Option<(usize, Revival)> {
    let (index, node) = graph.nodes.iter().enumerate().find(|(_, node)| node.name == about.component)?;
    let stored = letter.tuple.filter(|it| it.is_sound() && (node.keyed.is_none() || it.rows.key.is_some()))?;
    let input = input_of(graph, node, &stored)?;
    Some((index, Revival { number, task: about.task, input, origin: about.origin, tuple: stored.rows }))
}
