//! How an export declares what it needs. Asking for a handle is the declaration, so the two cannot disagree.

use std::{cell::RefCell, rc::Rc};

use serde::de::DeserializeOwned;

use crate::{
    Counter, DirectStream, Field, Gauge, Histogram, Holder, Input, Lookup, MapState, Result, State, Stored, Stream,
    SubKey, Timers, Tuple, ValueState, config,
    hold::Holds,
    metrics::{Buffered, Meter},
    state::type_of,
    stream::Outlet,
    timer::TimerWrites,
    transaction::{Cursor, Journal, Wiring},
    wit::catalog,
};

/// Gives an export its config and its handles.
///
/// `new` runs when a topology is checked as well as when a task starts, and must ask for the same
/// things whenever it has the same config. Leave slow work for `open`.
pub struct Setup {
    config: String,
    has_read_config: bool,
    pub(crate) description: catalog::Description,
    pub(crate) wiring: Wiring,
}

/// Behaviour that an export has to [ask for](Setup::enable).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Feature {
    /// The bolt's [`tick_key`](crate::Bolt::tick_key) is called.
    TickKeys,
    /// The bolt's [`finish_key`](crate::Bolt::finish_key) is called.
    FinishKeys,
    /// The spout's [`ack`](crate::Spout::ack) and [`fail`](crate::Spout::fail) are called.
    HearsAcks,
    /// The spout cannot go back to a position, so users are told that it cannot resume after a crash.
    CannotRewind,
    /// The aggregator has [`merge`](crate::Aggregator::merge), so it can run before a shuffle.
    Combines,
    /// The aggregator may emit more than one tuple for a group.
    ManyRows,
}

impl Feature {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::TickKeys => "tick-keys",
            Self::FinishKeys => "finish-keys",
            Self::HearsAcks => "hears-acks",
            Self::CannotRewind => "cannot-rewind",
            Self::Combines => "combines",
            Self::ManyRows => "many-rows",
        }
    }
}

impl Setup {
    pub(crate) fn new(config: &str) -> Self {
        let description = catalog::Description {
            reads: None,
            key: None,
            streams: Vec::new(),
            states: Vec::new(),
            lookups: Vec::new(),
            features: Vec::new(),
        };
        Self { config: config.to_owned(), has_read_config: false, description, wiring: Wiring::default() }
    }

    /// The component's `config`. A key that `T` does not have is an error, as is any key at all if
    /// this is never called.
    pub fn config<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.has_read_config = true;
        config::parse(&self.config)
    }

    /// Declares a stream. Topologies read the one called `default` unless they name another.
    pub fn stream<T: Tuple<'static, Shape = T>>(&mut self, name: &str) -> Stream<T> {
        Stream::new(self.outlet(name, T::FIELDS, false))
    }

    /// Declares a stream that is read with `grouping: direct`.
    pub fn direct_stream<T: Tuple<'static, Shape = T>>(&mut self, name: &str) -> DirectStream<T> {
        DirectStream(Stream::new(self.outlet(name, T::FIELDS, true)))
    }

    /// Declares a bolt's state that has one value for each key.
    pub fn value<V: Stored>(&mut self, state: impl Into<State>) -> ValueState<V> {
        self.state(state.into().schema(type_of::<V>(), None), ValueState::new)
    }

    /// Declares a bolt's state that has an ordered map for each key.
    pub fn map<K: SubKey, V: Stored>(&mut self, state: impl Into<State>) -> MapState<K, V> {
        self.state(state.into().schema(type_of::<V>(), Some(type_of::<K>())), MapState::new)
    }

    /// Declares that it reads a pipeline's `state:`, or a bolt's `COMPONENT/STATE`.
    pub fn lookup<K: Tuple<'static, Shape = K>, V: Stored>(&mut self, state: &str) -> Lookup<K, V> {
        let lookups = &mut self.description.lookups;
        let key = K::FIELDS.iter().map(|field| field.ty().to_string()).collect();
        lookups.push(catalog::LookupSchema { state: state.to_owned(), key, type_: type_of::<V>().to_string() });
        Lookup::new(lookups.len() as u32 - 1, state.to_owned(), K::FIELDS)
    }

    /// Declares that the bolt sets timers.
    pub fn timers(&mut self) -> Timers {
        self.require("timers");
        Timers(self.journal(TimerWrites { cursor: self.wiring.cursor.clone(), changes: RefCell::default() }))
    }

    /// Declares that the bolt holds tuples, which rules out `exactly-once`.
    pub fn holder(&mut self) -> Holder {
        self.require("holds");
        Holder(self.journal(Holds { cursor: self.wiring.cursor.clone(), changes: RefCell::default() }))
    }

    /// Declares a counter. A metric's name has up to 64 of `a-z`, `0-9` and `_`, and starts with a letter.
    pub fn counter(&mut self, name: &str) -> Counter {
        Counter(self.meter(Buffered::new(name)))
    }

    /// Declares a gauge.
    pub fn gauge(&mut self, name: &str) -> Gauge {
        Gauge(self.meter(Buffered::new(name)))
    }

    /// Declares a histogram.
    pub fn histogram(&mut self, name: &str) -> Histogram {
        Histogram(self.meter(Buffered::new(name)))
    }

    /// Asks for behaviour that is off unless wanted.
    pub fn enable(&mut self, feature: Feature) {
        self.require(feature.name());
    }

    pub(crate) fn require(&mut self, feature: &str) {
        if !self.has(feature) {
            self.description.features.push(feature.to_owned());
        }
    }

    pub(crate) fn has(&self, feature: &str) -> bool {
        self.description.features.iter().any(|name| name == feature)
    }

    pub(crate) fn reads<T: Input<'static>>(&mut self) {
        self.description.reads = T::READS.map(|(fields, _)| Field::to_wit(fields));
        self.description.key = T::READS.map(|(_, key)| key.to_vec()).filter(|key| !key.is_empty());
    }

    pub(crate) fn refuse_unread_config(&self) -> Result {
        if self.has_read_config { Ok(()) } else { config::parse::<config::NoConfig>(&self.config).map(drop) }
    }

    fn outlet(&mut self, name: &str, fields: &[Field], direct: bool) -> Rc<Outlet> {
        let outlet = self.journal(Outlet::new(self.wiring.outlets.len() as u32, fields, self.wiring.cursor.clone()));
        self.wiring.outlets.push(outlet.clone());
        self.description.streams.push(catalog::StreamSchema {
            name: name.into(),
            fields: Field::to_wit(fields),
            direct,
        });
        outlet
    }

    fn state<H>(&mut self, schema: catalog::StateSchema, new: NewState<H>) -> H {
        let index = self.description.states.len() as u32;
        let (handle, journal) = new(index, schema.name.clone(), self.wiring.cursor.clone());
        self.description.states.push(schema);
        self.wiring.journals.push(journal);
        handle
    }

    fn meter<M: Meter + 'static>(&mut self, meter: M) -> Rc<M> {
        let meter = Rc::new(meter);
        self.wiring.meters.push(meter.clone());
        meter
    }

    fn journal<J: Journal + 'static>(&mut self, journal: J) -> Rc<J> {
        let journal = Rc::new(journal);
        self.wiring.journals.push(journal.clone());
        journal
    }
}

/// Makes a state's handle and journal, from its index and name.
type NewState<H> = fn(u32, String, Rc<Cursor>) -> (H, Rc<dyn Journal>);
