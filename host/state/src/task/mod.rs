//! One task's view of its state: the store, under a cache and the changes that are not yet committed.
//!
//! Only this task writes its key groups, and it keeps each change until it hears of the commit. So any
//! snapshot that it takes of the store, before or after that commit lands, gives it the same answers.

mod apply;
mod filters;
mod keys;
mod load;
mod maps;
mod overlay;
mod recent;
mod sweep;
mod timers;
mod values;

use std::{
    ops::{Bound, Range},
    sync::Arc,
};

use arashi_model::{
    Changes, Clock, Column, Entries, Fault, Keys, TaskState, TimeDomain, Timer, Writes,
    key::{KEY_GROUPS, MAX_KEY_BYTES},
};
use parking_lot::Mutex;

use self::{
    filters::Filters,
    maps::{Maps, Span},
    overlay::Overlay,
    sweep::Sweep,
    timers::Timers,
    values::Values,
};
use crate::{
    Backend,
    catalog::{Node, State},
    layout,
    page::EntriesPage,
};

pub struct CachedState {
    clock: Arc<dyn Clock>,
    /// Never contended: the lock only lets the task share its state with its plugin's imports.
    view: Mutex<View>,
    /// Shows the store that its declaration has a task.
    _declaration: Arc<()>,
}

struct View {
    states: Vec<State>,
    /// For each state, how many value states come before it.
    lanes: Vec<usize>,
    values: Values,
    /// The slot of each distinct key of the latest load.
    loaded: Vec<u32>,
    overlay: Overlay,
    maps: Maps,
    /// Indexed by [`TimeDomain`].
    timers: [Timers; 2],
    sweeps: Vec<Sweep>,
    /// The size of the changes that were handed over and are being committed.
    taken_bytes: usize,
    /// The key groups that are known to hold no keys.
    is_group_empty: [bool; KEY_GROUPS],
}

impl CachedState {
    /// Three eighths of the cache are for values, and one each for filters, maps and timers. The last
    /// quarter is left for the commit that is being written.
    pub fn open(
        backend: Arc<dyn Backend>,
        clock: Arc<dyn Clock>,
        node: &Node,
        groups: Range<u16>,
        cache_bytes: usize,
        declaration: Arc<()>,
    ) -> Result<Self, Fault> {
        let states = node.states.clone();
        let (mut spaces, mut lanes, mut sweeps) = (Vec::new(), Vec::new(), Vec::new());
        for (index, state) in states.iter().enumerate() {
            lanes.push(spaces.len());
            spaces.extend((!state.is_map).then_some(state.space));
            sweeps.extend(state.expires.then(|| Sweep::new(index, state.space, groups.clone(), clock.now())));
        }
        let overlay = Overlay::new(backend, cache_bytes / 16);
        let open_timers = |domain| Timers::open(&overlay, node.timers_id, domain, groups.clone(), cache_bytes / 16);
        let view = View {
            states,
            lanes,
            values: Values::new(spaces, Filters::new(groups.clone(), cache_bytes / 8), cache_bytes / 8 * 3),
            loaded: Vec::new(),
            maps: Maps::new(cache_bytes / 16),
            timers: [open_timers(TimeDomain::Processing)?, open_timers(TimeDomain::Event)?],
            overlay,
            sweeps,
            taken_bytes: 0,
            is_group_empty: [false; KEY_GROUPS],
        };
        Ok(Self { clock, view: Mutex::new(view), _declaration: declaration })
    }
}

impl View {
    fn state(&self, index: usize, is_map: bool) -> Result<&State, Fault> {
        let state = self.states.get(index).ok_or_else(|| Fault::fatal(format!("there is no state number {index}")))?;
        state.expect_map(is_map)
    }
}

impl TaskState for CachedState {
    fn load(&self, keys: &Column) -> Result<Keys, Fault> {
        self.view.lock().load(keys, self.clock.now())
    }

    fn apply(&self, keys: &Keys, writes: &Writes) -> Result<(), Fault> {
        self.view.lock().apply(&keys.distinct, writes, self.clock.now())
    }

    fn entry(&self, state: usize, key: &[u8], sub_key: &[u8]) -> Result<Option<Vec<u8>>, Fault> {
        let view = &mut *self.view.lock();
        let space = view.state(state, true)?.space;
        if key.len().max(sub_key.len()) > MAX_KEY_BYTES {
            return Ok(None);
        }
        let stored = view.maps.get(&mut view.overlay, &space.key(key), sub_key)?;
        Ok(stored.and_then(|stored| layout::live(&stored, self.clock.now()).map(<[u8]>::to_vec)))
    }

    fn entries(
        &self,
        state: usize,
        key: &[u8],
        range: (Bound<&[u8]>, Bound<&[u8]>),
        limit: usize,
    ) -> Result<Entries, Fault> {
        let view = &mut *self.view.lock();
        let state = view.state(state, true)?;
        let mut page = EntriesPage::new(state.ty, limit);
        if key.len() <= MAX_KEY_BYTES {
            let (map, wanted, now) = (state.space.key(key), Span::between(range), self.clock.now());
            view.maps.scan(&view.overlay, &map, wanted, now, &mut |sub_key, cell| page.offer(sub_key, cell))?;
        }
        Ok(page.entries)
    }

    fn keys(&self, group: u16, after: Option<&[u8]>, limit: usize) -> Result<Column, Fault> {
        self.view.lock().keys(group, after, limit, self.clock.now())
    }

    fn next_timer(&self, domain: TimeDomain) -> Result<Option<i64>, Fault> {
        let view = &mut *self.view.lock();
        view.timers[domain as usize].next(&view.overlay)
    }

    fn due_timers(&self, domain: TimeDomain, through: i64, limit: usize) -> Result<(Column, Vec<Timer>), Fault> {
        let view = &mut *self.view.lock();
        view.timers[domain as usize].due(&view.overlay, through, limit)
    }

    fn take_changes(&self) -> Result<Changes, Fault> {
        let view = &mut *self.view.lock();
        // First, because it alone can fail.
        let mut changes = view.sweep(self.clock.now())?;
        view.timers.iter_mut().for_each(|timers| timers.flush(&mut view.overlay));
        view.values.take_changes(&mut changes);
        view.overlay.take_changes(&mut changes);
        view.taken_bytes = changes.bytes() + changes.len() * size_of::<[usize; 3]>();
        Ok(changes)
    }

    fn on_committed(&self) {
        let mut view = self.view.lock();
        view.values.on_committed();
        view.overlay.on_committed();
        view.taken_bytes = 0;
    }

    fn uncommitted_bytes(&self) -> usize {
        let view = self.view.lock();
        let timers: usize = view.timers.iter().map(Timers::fresh_bytes).sum();
        // Each change is held twice while it is being committed.
        2 * (view.values.pinned_bytes() + view.overlay.bytes() + timers)
    }

    fn memory_bytes(&self) -> usize {
        let view = self.view.lock();
        let timers: usize = view.timers.iter().map(Timers::memory_bytes).sum();
        let maps = view.maps.memory_bytes() + view.overlay.recent.memory_bytes();
        let held = view.values.memory_bytes() + view.overlay.bytes() + maps + timers;
        size_of::<Self>() + held + view.taken_bytes
    }

    fn shed(&self) {
        let mut view = self.view.lock();
        view.loaded = Vec::new();
        view.values.shed();
        view.maps.shed();
        view.overlay.recent.shed();
        view.timers.iter_mut().for_each(Timers::shed);
    }
}
