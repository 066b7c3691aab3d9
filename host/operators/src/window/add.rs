//! Puts tuples into their panes.

use arashi_model::{
    Batch, Call, Effects, Fault, Keyed, Output, Tuples,
    step::{Extent, Measure},
};
use hashbrown::{HashMap, hash_map::Entry};

use super::{
    Windowing,
    progress::{Progress, Recorder},
    session,
    shelf::{self, ENTRY_BYTES, Pane, Shelf, Write},
    sliding,
};
use crate::{aggregate::Folder, blame::Blame, cells, grouping, limit, rows};

/// Within this far of 1970, about 146,000 years, no sum with a window's length overflows.
const MAX_TIME: u64 = 1 << 62;

/// A call takes no more tuples once it has read so much of their panes.
const MAX_LOADED_BYTES: usize = 16 << 20;

const CHUNK_BYTES: usize = 256 << 10;

/// Where the rows of a call go.
#[derive(Default)]
struct Placement {
    consumed: usize,
    late: Vec<u32>,
    failures: Vec<(u32, Fault)>,
    /// The rows to add, and for each its time or position and its index in `panes`.
    rows: Vec<u32>,
    times: Vec<i64>,
    groups: Vec<u32>,
    /// Each with its key.
    panes: Vec<(u32, Pane)>,
}

impl Windowing {
    pub(super) async fn add(&mut self, tuples: Tuples<'_>, keyed: Keyed<'_>, call: Call<'_>) -> Result<Effects, Fault> {
        let stored = &keyed.keys.values[self.first_state];
        let mut progress: Vec<_> =
            (0..keyed.keys.distinct.len() as u32).map(|key| Progress::read(stored, key)).collect::<Result<_, _>>()?;
        let mut placement = self.place(tuples, keyed, call.now, &mut progress)?;

        let mut shelved = Vec::new();
        let refused = match self.content.incremental() {
            Some(folder) => accumulate(folder, tuples.batch, &mut placement).await?,
            None => self.keep(tuples, keyed, &mut placement, &mut shelved),
        };
        let Placement { consumed, late, mut failures, rows, times, groups, mut panes } = placement;
        let mut refused = refused.into_iter().peekable();
        for (index, (&group, &time)) in (0..).zip(groups.iter().zip(&times)) {
            let pane = &mut panes[group as usize].1;
            match refused.next_if(|(refused, _)| *refused == index) {
                Some((_, fault)) => failures.push((rows[index as usize], fault)),
                None => (pane.first, pane.last) = (pane.first.min(time), pane.last.max(time)),
            }
        }
        failures.sort_by_key(|(row, _)| *row);

        for (key, pane) in panes.iter().filter(|(_, pane)| pane.first <= pane.last) {
            let mut shelf = Shelf::new(keyed, self.first_state, *key);
            shelf.put(pane)?;
            shelved.append(&mut shelf.writes);
            let due = match self.spec.extent {
                Extent::Sliding { slide, .. } => sliding::first_end(pane.start, slide),
                Extent::Session { gap } => pane.last + gap,
            };
            let progress = &mut progress[*key as usize];
            progress.due = Some(progress.due.map_or(due, |sooner| sooner.min(due)));
            progress.oldest = progress.oldest.min(pane.start);
            progress.newest = progress.newest.max(pane.start);
        }

        let mut effects = Effects { failures, late: late.len() as u64, ..Effects::consumed(consumed) };
        let late_rows = self.content.whole(tuples).take(&late);
        effects.outputs = rows::emitting(Output::new(self.late_stream, late_rows, late));
        shelf::gather(self.first_state, shelved, &mut effects.writes);
        let mut recorder = Recorder::new(self.spec, self.first_state, &call);
        let mut is_touched = vec![false; progress.len()];
        panes.iter().for_each(|(key, _)| is_touched[*key as usize] = true);
        for (key, progress) in (0..).zip(progress).filter(|(key, _)| is_touched[*key as usize]) {
            // An overdue timer is set again, in case the engine has given up on it.
            let is_overdue = self.spec.measure != Measure::Count && progress.due <= self.clock(&call);
            recorder.record(key, progress, stored, is_overdue)?;
        }
        recorder.finish(&mut effects.writes);
        Ok(effects)
    }

    fn place(&self, tuples: Tuples, keyed: Keyed, now: i64, progress: &mut [Progress]) -> Result<Placement, Fault> {
        if self.spec.measure == Measure::EventTime && tuples.times.len() != tuples.batch.rows {
            return Err(Fault::fatal("its windows go by event time, but its input has none; give it an `event-time`"));
        }
        let (mut placement, mut loaded) = (Placement::default(), 0);
        let mut groups = HashMap::new();
        // A key's next tuple is mostly in the same pane as its last.
        let mut latest: Vec<Option<(i64, u32)>> = vec![None; progress.len()];
        for (row, &key) in keyed.keys.indices.iter().enumerate() {
            if loaded > MAX_LOADED_BYTES {
                break;
            }
            placement.consumed += 1;
            let progress = &mut progress[key as usize];
            let time = match self.spec.measure {
                Measure::Count => {
                    progress.count += 1;
                    progress.count - 1
                }
                // The clock may have been set back.
                Measure::ProcessingTime => now.max(progress.sealed),
                Measure::EventTime => tuples.times[row],
            };
            if time.unsigned_abs() > MAX_TIME {
                let fault = format!("its event time, {time} microseconds from 1970, is too far off for a window");
                placement.failures.push((row as u32, Fault::invalid(fault)));
                continue;
            }
            if self.spec.measure == Measure::EventTime && (tuples.late[row] || time < progress.sealed) {
                placement.late.push(row as u32);
                continue;
            }
            let start = match self.spec.extent {
                Extent::Sliding { length, slide } => sliding::pane_start(time, length, slide),
                Extent::Session { gap } => session::pane_start(time, gap),
            };
            let group = match latest[key as usize] {
                Some((seen, group)) if seen == start => group,
                _ => match groups.entry((key, start)) {
                    Entry::Occupied(group) => *group.get(),
                    Entry::Vacant(group) => {
                        let may_exist = (progress.oldest..=progress.newest).contains(&start);
                        let shelf = Shelf::new(keyed, self.first_state, key);
                        let stored = if may_exist { shelf.pane(start)? } else { None };
                        let pane = stored.unwrap_or(Pane::empty(start));
                        loaded += pane.size();
                        placement.panes.push((key, pane));
                        *group.insert(placement.panes.len() as u32 - 1)
                    }
                },
            };
            latest[key as usize] = Some((start, group));
            placement.rows.push(row as u32);
            placement.times.push(time);
            placement.groups.push(group);
        }
        Ok(placement)
    }

    /// Stores the tuples themselves. Gives those that it refused, by their index in the placement.
    fn keep(
        &self,
        tuples: Tuples,
        keyed: Keyed,
        placement: &mut Placement,
        shelved: &mut Vec<Write>,
    ) -> Vec<(u32, Fault)> {
        let kept = self.content.to_keep(tuples);
        let members = grouping::members(&placement.groups, placement.panes.len());
        let mut refused = Vec::new();
        for ((key, pane), members) in placement.panes.iter_mut().zip(members) {
            let (mut shelf, mut chunk) = (Shelf::new(keyed, self.first_state, *key), Vec::new());
            for index in members {
                let before = chunk.len();
                cells::pack_row(&mut chunk, &kept, placement.rows[index as usize] as usize);
                if pane.bytes + ENTRY_BYTES + chunk.len() > limit::MAX_OUTPUT_BYTES {
                    chunk.truncate(before);
                    refused.push((index, super::close::too_many_tuples()));
                } else if chunk.len() >= CHUNK_BYTES {
                    shelf.add_chunk(pane, std::mem::take(&mut chunk));
                }
            }
            if !chunk.is_empty() {
                shelf.add_chunk(pane, chunk);
            }
            shelved.append(&mut shelf.writes);
        }
        refused.sort_by_key(|(index, _)| *index);
        refused
    }
}

/// Adds the tuples to their panes' accumulators. Gives those that failed, by their index in the placement.
async fn accumulate(folder: &mut Folder, batch: &Batch, placement: &mut Placement) -> Result<Vec<(u32, Fault)>, Fault> {
    let accumulators = cells::column(folder.ty, placement.panes.iter().map(|(_, pane)| pane.accumulator.as_deref()));
    let batch = grouping::subset(batch, &placement.rows);
    let folded = folder.fold(&accumulators, &placement.groups, &batch, Blame::Invalid).await?;
    for ((_, pane), accumulator) in placement.panes.iter_mut().zip(cells::split(&folded.accumulators)) {
        pane.accumulator = accumulator;
    }
    Ok(folded.failures)
}
