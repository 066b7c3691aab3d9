//! Puts tuples into their panes.

use arashi_model::{
    Batch, Call, Effects, Fault, Keyed, Output, Tuples,
    step::{Extent, Measure},
};
use hashbrown::{HashMap, hash_map::Entry};

use super::{
    Windowing,
    page::{ENTRY_BYTES, Pane},
    progress::Progress,
    recorder::Recorder,
    session,
    shelf::Shelf,
    sliding,
};
use crate::{aggregate::Folder, blame::Blame, cells, grouping, limit};

/// Within this far of 1970, about 146,000 years, no sum with a window's length overflows.
const MAX_TIME: u64 = 1 << 62;

/// A call takes no more tuples once it has read so much of their panes.
const MAX_LOADED_BYTES: usize = 16 << 20;

const CHUNK_BYTES: usize = 256 << 10;

struct Key<'a> {
    progress: Progress,
    shelf: Shelf<'a>,
    /// The start and index of the pane of its last tuple, which is mostly that of its next.
    latest: Option<(i64, u32)>,
}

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

impl Placement {
    fn with_capacity(rows: usize, panes: usize) -> Self {
        let (times, panes) = (Vec::with_capacity(rows), Vec::with_capacity(panes));
        Self { rows: Vec::with_capacity(rows), times, groups: Vec::with_capacity(rows), panes, ..Self::default() }
    }
}

impl Windowing {
    pub(super) async fn add(&mut self, tuples: Tuples<'_>, keyed: Keyed<'_>, call: Call<'_>) -> Result<Effects, Fault> {
        let mut recorder = Recorder::new(self.spec.measure, self.first_state, keyed, &call);
        let mut keys = Vec::with_capacity(keyed.keys.distinct.len());
        for key in 0..keyed.keys.distinct.len() as u32 {
            let (progress, shelf) = recorder.read(key)?;
            keys.push(Key { progress, shelf, latest: None });
        }
        let mut placement = self.place(tuples, &keyed.keys.indices, call.now, &mut keys)?;

        let refused = match self.content.incremental() {
            Some(folder) => accumulate(folder, tuples.batch, &mut placement).await?,
            None => self.keep(tuples, &mut placement, &mut keys),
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

        for (key, pane) in panes.into_iter().filter(|(_, pane)| pane.first <= pane.last) {
            let due = match self.spec.extent {
                Extent::Sliding { slide, .. } => sliding::first_end(pane.start, slide),
                Extent::Session { gap } => pane.last + gap,
            };
            let Key { progress, shelf, .. } = &mut keys[key as usize];
            progress.due = Some(progress.due.map_or(due, |sooner| sooner.min(due)));
            shelf.put(pane)?;
        }
        for (key, Key { progress, shelf, .. }) in (0..).zip(&mut keys).filter(|(_, key)| key.latest.is_some()) {
            recorder.record(key, progress, shelf);
            // An overdue timer is set again, in case the engine has given up on it.
            if self.spec.measure != Measure::Count && progress.due <= self.clock(&call) {
                recorder.write_timer(key, progress.timer, true);
            }
        }

        let mut effects = Effects { failures, late: late.len() as u64, ..Effects::consumed(consumed) };
        if !late.is_empty() {
            effects.outputs.push(Output::new(self.late_stream, self.content.whole(tuples).take(&late), late));
        }
        recorder.finish(&mut effects.writes);
        Ok(effects)
    }

    fn place(&self, tuples: Tuples, indices: &[u32], now: i64, keys: &mut [Key]) -> Result<Placement, Fault> {
        if self.spec.measure == Measure::EventTime && tuples.times.len() != tuples.batch.rows {
            return Err(Fault::fatal("its windows go by event time, but its input has none; give it an `event-time`"));
        }
        let (mut placement, mut loaded) = (Placement::with_capacity(indices.len(), keys.len()), 0);
        let mut groups = HashMap::with_capacity(keys.len());
        for (row, &key) in indices.iter().enumerate() {
            if loaded > MAX_LOADED_BYTES {
                break;
            }
            placement.consumed += 1;
            let Key { progress, shelf, latest } = &mut keys[key as usize];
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
            let group = match *latest {
                Some((seen, group)) if seen == start => group,
                _ => match groups.entry((key, start)) {
                    Entry::Occupied(group) => *group.get(),
                    Entry::Vacant(group) => {
                        let pane = shelf.pane(start)?.cloned().unwrap_or(Pane::empty(start));
                        loaded += pane.size() + std::mem::take(&mut shelf.work);
                        placement.panes.push((key, pane));
                        *group.insert(placement.panes.len() as u32 - 1)
                    }
                },
            };
            *latest = Some((start, group));
            placement.rows.push(row as u32);
            placement.times.push(time);
            placement.groups.push(group);
        }
        Ok(placement)
    }

    /// Stores the tuples themselves. Gives those that it refused, by their index in the placement.
    fn keep(&self, tuples: Tuples, placement: &mut Placement, keys: &mut [Key]) -> Vec<(u32, Fault)> {
        let kept = self.content.to_keep(tuples);
        let members = grouping::members(&placement.groups, placement.panes.len());
        let mut refused = Vec::new();
        for ((key, pane), members) in placement.panes.iter_mut().zip(members) {
            let (shelf, mut chunk) = (&mut keys[*key as usize].shelf, Vec::new());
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
