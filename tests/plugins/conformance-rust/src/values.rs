//! Every field type, through tuples, state, keys and config.

use arashi_sdk::{Stored, prelude::*};
use serde::Deserialize;

use crate::Line;

#[derive(Tuple)]
pub struct Values {
    id: i64,
    flag: Option<bool>,
    whole: Option<i64>,
    real: Option<f64>,
    text: Option<String>,
    blob: Option<Vec<u8>>,
    at: Option<Timestamp>,
    doc: Option<Json>,
}

#[derive(Tuple)]
struct Seen {
    id: i64,
    digits: Option<String>,
    chars: Option<i64>,
    sum: Option<i64>,
    micros: Option<i64>,
}

pub struct Echo(Stream<Values>, Stream<Seen>);

impl Bolt for Echo {
    type Input<'a> = Values;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self(setup.stream("default"), setup.stream("seen")))
    }

    fn execute(&mut self, values: Values, _: &Context) -> Result {
        self.1.emit(Seen {
            id: values.id,
            digits: values.whole.map(|whole| whole.to_string()),
            chars: values.text.as_ref().map(|text| text.chars().count() as i64),
            sum: values.blob.as_ref().map(|blob| blob.iter().copied().map(i64::from).sum()),
            micros: values.at.map(Timestamp::as_micros),
        });
        self.0.emit(values);
        Ok(())
    }
}

#[derive(Tuple)]
pub struct ById {
    #[tuple(key)]
    id: i64,
    flag: Option<bool>,
    whole: Option<i64>,
    real: Option<f64>,
    text: Option<String>,
    blob: Option<Vec<u8>>,
    at: Option<Timestamp>,
    doc: Option<Json>,
}

pub struct Store {
    id: ValueState<i64>,
    flag: ValueState<bool>,
    whole: ValueState<i64>,
    real: ValueState<f64>,
    text: ValueState<String>,
    blob: ValueState<Vec<u8>>,
    at: ValueState<Timestamp>,
    doc: ValueState<Json>,
    out: Stream<Values>,
}

fn set_or_clear<V: Stored>(state: &ValueState<V>, value: Option<V>) {
    value.map_or_else(|| state.clear(), |value| state.set(value));
}

impl Bolt for Store {
    type Input<'a> = ById;

    fn new(setup: &mut Setup) -> Result<Self> {
        setup.enable(Feature::FinishKeys);
        Ok(Self {
            id: setup.value("id"),
            flag: setup.value("flag"),
            whole: setup.value("whole"),
            real: setup.value("real"),
            text: setup.value("text"),
            blob: setup.value("blob"),
            at: setup.value("at"),
            doc: setup.value("doc"),
            out: setup.stream("default"),
        })
    }

    fn execute(&mut self, input: ById, _: &Context) -> Result {
        self.id.set(input.id);
        set_or_clear(&self.flag, input.flag);
        set_or_clear(&self.whole, input.whole);
        set_or_clear(&self.real, input.real);
        set_or_clear(&self.text, input.text);
        set_or_clear(&self.blob, input.blob);
        set_or_clear(&self.at, input.at);
        set_or_clear(&self.doc, input.doc);
        Ok(())
    }

    fn finish_key(&mut self, _: &Context) -> Result {
        self.out.emit(Values {
            id: self.id.get().ok_or_else(|| Error::fatal("the id was lost"))?,
            flag: self.flag.get(),
            whole: self.whole.get(),
            real: self.real.get(),
            text: self.text.get(),
            blob: self.blob.get(),
            at: self.at.get(),
            doc: self.doc.get(),
        });
        Ok(())
    }
}

#[derive(Tuple)]
pub struct Key<'a> {
    #[tuple(key)]
    flag: Option<bool>,
    #[tuple(key)]
    whole: Option<i64>,
    #[tuple(key)]
    real: Option<f64>,
    #[tuple(key)]
    text: Option<&'a str>,
    #[tuple(key)]
    blob: Option<&'a [u8]>,
    #[tuple(key)]
    at: Option<Timestamp>,
}

#[derive(Tuple)]
struct CountedKey<'a> {
    flag: Option<bool>,
    whole: Option<i64>,
    real: Option<f64>,
    text: Option<&'a str>,
    blob: Option<&'a [u8]>,
    at: Option<Timestamp>,
    count: i64,
}

pub struct Keyed(ValueState<i64>, Stream<CountedKey<'static>>);

impl Bolt for Keyed {
    type Input<'a> = Key<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        setup.enable(Feature::FinishKeys);
        Ok(Self(setup.value("count"), setup.stream("default")))
    }

    fn execute(&mut self, _: Key, _: &Context) -> Result {
        self.0.set(self.0.get().unwrap_or(0) + 1);
        Ok(())
    }

    fn finish_key(&mut self, cx: &Context) -> Result {
        let Key { flag, whole, real, text, blob, at } = cx.key()?;
        self.1.emit(CountedKey { flag, whole, real, text, blob, at, count: self.0.get().unwrap_or(0) });
        Ok(())
    }
}

#[derive(Tuple)]
pub struct SubKeys<'a> {
    flag: bool,
    whole: i64,
    text: &'a str,
    blob: &'a [u8],
    at: Timestamp,
}

#[derive(Tuple)]
struct Scanned<'a> {
    map: &'a str,
    id: i64,
}

pub struct Sorted {
    id: ValueState<i64>,
    flag: MapState<bool, i64>,
    whole: MapState<i64, i64>,
    text: MapState<String, i64>,
    blob: MapState<Vec<u8>, i64>,
    at: MapState<Timestamp, i64>,
    out: Stream<Scanned<'static>>,
}

impl Sorted {
    fn insert_and_scan<K: arashi_sdk::SubKey>(&self, name: &str, map: &MapState<K, i64>, at: impl Into<K>, id: i64) {
        map.insert(at, id);
        map.iter().for_each(|(_, id)| self.out.emit(Scanned { map: name, id }));
    }
}

impl Bolt for Sorted {
    type Input<'a> = SubKeys<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self {
            id: setup.value("id"),
            flag: setup.map("flag"),
            whole: setup.map("whole"),
            text: setup.map("text"),
            blob: setup.map("blob"),
            at: setup.map("at"),
            out: setup.stream("default"),
        })
    }

    fn execute(&mut self, input: SubKeys, _: &Context) -> Result {
        let id = self.id.get().unwrap_or(0) + 1;
        self.id.set(id);
        self.insert_and_scan("flag", &self.flag, input.flag, id);
        self.insert_and_scan("whole", &self.whole, input.whole, id);
        self.insert_and_scan("text", &self.text, input.text, id);
        self.insert_and_scan("blob", &self.blob, input.blob, id);
        self.insert_and_scan("at", &self.at, input.at, id);
        Ok(())
    }
}

#[derive(Clone, Deserialize, Tuple)]
struct Configured {
    flag: bool,
    whole: i64,
    real: f64,
    text: String,
    doc: Json,
    absent: Option<String>,
}

pub struct Settings(Configured, Stream<Configured>);

impl Bolt for Settings {
    type Input<'a> = Line<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self(setup.config()?, setup.stream("default")))
    }

    fn execute(&mut self, _: Line, _: &Context) -> Result {
        self.1.emit(self.0.clone());
        Ok(())
    }
}
