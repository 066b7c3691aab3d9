//! The streams that an export emits on.

use std::{
    cell::{OnceCell, RefCell},
    marker::PhantomData,
    mem,
    rc::Rc,
};

use crate::{
    Error, Field, Held, Result, Tuple, Type,
    data::{BatchBuilder, Buffers, ColumnBuilder},
    transaction::{Cursor, Journal},
    wit::{bolt, types},
};

/// A named stream of `T`, from [`Setup::stream`](crate::Setup::stream).
///
/// Where `T` borrows, declare it with `'static`: a `Stream<Word<'static>>` takes any `Word<'_>`.
pub struct Stream<T> {
    outlet: Rc<Outlet>,
    tuples: PhantomData<fn(T)>,
}

impl<T> Stream<T> {
    pub(crate) fn new(outlet: Rc<Outlet>) -> Self {
        Self { outlet, tuples: PhantomData }
    }

    /// Emits a tuple, anchored to the one being handled and with its event time.
    #[inline(always)]
    pub fn emit<'a>(&self, tuple: impl Tuple<'a, Shape = T>) {
        let Outlet { cursor, rows, .. } = &*self.outlet;
        let mut rows = rows.borrow_mut();
        rows.parents.push(cursor.item.get());
        cursor.spend(rows.columns.push(&tuple) + size_of::<u32>());
    }

    /// Emits a tuple that belongs to no tree: nothing is replayed if it fails.
    pub fn emit_unanchored<'a>(&self, tuple: impl Tuple<'a, Shape = T>) {
        self.emit_anchored([], tuple);
    }

    /// Emits a tuple anchored to these and no others. If it fails, they are all replayed.
    pub fn emit_anchored<'a, 'h>(&self, anchors: impl IntoIterator<Item = &'h Held>, tuple: impl Tuple<'a, Shape = T>) {
        let tuples: Vec<_> = anchors.into_iter().map(Held::id).collect();
        self.outlet.cursor.spend(size_of::<bolt::Anchors>() + size_of_val(&tuples[..]));
        self.emit(tuple);
        let mut rows = self.outlet.rows.borrow_mut();
        let row = rows.parents.len() as u32 - 1;
        rows.anchors.push(bolt::Anchors { row, tuples });
    }

    /// From a spout with [`Feature::HearsAcks`](crate::Feature::HearsAcks), emits a tuple whose fate
    /// the spout is told under `id`.
    ///
    /// # Panics
    /// If the id is empty.
    #[track_caller]
    pub fn emit_with_id<'a>(&self, id: impl AsRef<[u8]>, tuple: impl Tuple<'a, Shape = T>) {
        let id = id.as_ref();
        assert!(!id.is_empty(), "a tuple's id cannot be empty");
        self.outlet.rows.borrow_mut().fill_ids().push_bytes(id);
        self.emit(tuple);
    }
}

/// A stream whose every tuple names the task that gets it, from [`Setup::direct_stream`](crate::Setup::direct_stream).
pub struct DirectStream<T>(pub(crate) Stream<T>);

impl<T> DirectStream<T> {
    /// The components that read it. Empty until the task is open.
    pub fn subscribers(&self) -> &[Subscriber] {
        self.0.outlet.subscribers.get().map_or(&[], Vec::as_slice)
    }

    /// As [`Stream::emit`].
    #[inline(always)]
    pub fn emit<'a>(&self, target: Target, tuple: impl Tuple<'a, Shape = T>) {
        self.aim(target).emit(tuple);
    }

    /// As [`Stream::emit_unanchored`].
    pub fn emit_unanchored<'a>(&self, target: Target, tuple: impl Tuple<'a, Shape = T>) {
        self.aim(target).emit_unanchored(tuple);
    }

    /// As [`Stream::emit_anchored`].
    pub fn emit_anchored<'a, 'h>(
        &self,
        target: Target,
        anchors: impl IntoIterator<Item = &'h Held>,
        tuple: impl Tuple<'a, Shape = T>,
    ) {
        self.aim(target).emit_anchored(anchors, tuple);
    }

    /// As [`Stream::emit_with_id`].
    #[track_caller]
    pub fn emit_with_id<'a>(&self, target: Target, id: impl AsRef<[u8]>, tuple: impl Tuple<'a, Shape = T>) {
        self.aim(target).emit_with_id(id, tuple);
    }

    #[inline]
    fn aim(&self, target: Target) -> &Stream<T> {
        self.0.outlet.rows.borrow_mut().targets.push(target.0);
        &self.0
    }
}

/// A component that reads a [`DirectStream`].
#[derive(Clone, Debug)]
pub struct Subscriber {
    component: String,
    first_target: u32,
    tasks: usize,
}

impl Subscriber {
    /// Its name in the topology.
    pub fn component(&self) -> &str {
        &self.component
    }

    /// How many tasks it has.
    pub fn tasks(&self) -> usize {
        self.tasks
    }

    /// One of its tasks.
    ///
    /// # Panics
    /// Unless `index` is below [`Self::tasks`].
    #[track_caller]
    pub fn task(&self, index: usize) -> Target {
        assert!(index < self.tasks, "`{}` has {} tasks, so none with the index {index}", self.component, self.tasks);
        Target(self.first_target + index as u32)
    }
}

/// One task that reads a [`DirectStream`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target(u32);

/// The tuples emitted on one stream during a call.
pub(crate) struct Outlet {
    stream: u32,
    cursor: Rc<Cursor>,
    subscribers: OnceCell<Vec<Subscriber>>,
    rows: RefCell<Rows>,
}

struct Rows {
    columns: BatchBuilder,
    parents: Vec<u32>,
    anchors: Vec<bolt::Anchors>,
    targets: Vec<u32>,
    /// Written as far as the last row that has an id.
    ids: ColumnBuilder,
}

impl Rows {
    /// Gives an empty id to the rows that have none.
    fn fill_ids(&mut self) -> &mut ColumnBuilder {
        for _ in self.ids.len()..self.parents.len() {
            self.ids.push_bytes(&[]);
        }
        &mut self.ids
    }
}

impl Outlet {
    pub fn new(stream: u32, fields: &[Field], cursor: Rc<Cursor>) -> Self {
        let (columns, ids) = (BatchBuilder::new(fields), ColumnBuilder::new(Type::Bytes));
        let rows = Rows { columns, parents: Vec::new(), anchors: Vec::new(), targets: Vec::new(), ids };
        Self { stream, cursor, subscribers: OnceCell::new(), rows: RefCell::new(rows) }
    }

    pub fn connect(&self, subscribers: &[types::Subscriber]) {
        let own =
            subscribers.iter().filter(|subscriber| subscriber.stream == self.stream).map(|subscriber| Subscriber {
                component: subscriber.component.clone(),
                first_target: subscriber.first_target,
                tasks: subscriber.tasks as usize,
            });
        self.subscribers.get_or_init(|| own.collect());
    }

    pub fn is_empty(&self) -> bool {
        self.rows.borrow().parents.is_empty()
    }

    pub fn has_ids(&self) -> bool {
        self.rows.borrow().ids.len() > 0
    }

    /// Call it before [`Self::take`].
    pub fn take_ids(&self) -> Buffers {
        self.rows.borrow_mut().fill_ids().take()
    }

    pub fn take(&self) -> bolt::Output {
        let Rows { columns, parents, anchors, targets, .. } = &mut *self.rows.borrow_mut();
        bolt::Output {
            stream: self.stream,
            tuples: columns.take(parents.len()),
            parents: mem::take(parents),
            anchors: mem::take(anchors),
            targets: mem::take(targets),
        }
    }
}

impl Journal for Outlet {
    fn begin(&self, _: Option<&bolt::Keys>) -> Result {
        let Rows { columns, parents, .. } = &mut *self.rows.borrow_mut();
        parents.reserve(columns.prepare());
        Ok(())
    }

    fn undo(&self, item: u32) {
        let Rows { columns, parents, anchors, targets, .. } = &mut *self.rows.borrow_mut();
        let kept = parents.partition_point(|&parent| parent < item);
        columns.truncate(kept);
        parents.truncate(kept);
        targets.truncate(kept);
        anchors.truncate(anchors.partition_point(|anchors| (anchors.row as usize) < kept));
    }

    fn end(&self, effects: &mut bolt::Effects) {
        if self.has_ids() {
            self.take_ids();
            self.cursor.trouble.set(Some(Error::fatal("only a spout can use `emit_with_id`")));
        }
        effects.outputs.extend(Some(self.take()).filter(|output| !output.parents.is_empty()));
    }
}
