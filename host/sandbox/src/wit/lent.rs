//! Borrowed twins of the records that carry columns into a plugin.
//!
//! With them a buffer is copied once, from where it lies straight into the plugin's memory.
//! Wasmtime checks each against the plugin's own types when a function is looked up.

use wasmtime::component::{ComponentType, Lower};

use super::bolt::{Timer, Window};

#[derive(Default, ComponentType, Lower)]
#[component(record)]
pub struct Column<'a> {
    validity: &'a [u8],
    offsets: &'a [u32],
    data: &'a [u8],
}

impl<'a> From<&'a arashi_model::Column> for Column<'a> {
    fn from(column: &'a arashi_model::Column) -> Self {
        Self { validity: column.validity(), offsets: column.offsets(), data: column.data() }
    }
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub struct Batch<'a> {
    pub rows: u32,
    pub columns: Vec<Column<'a>>,
}

impl<'a> From<&'a arashi_model::Batch> for Batch<'a> {
    fn from(batch: &'a arashi_model::Batch) -> Self {
        Self { rows: batch.rows as u32, columns: batch.columns.iter().map(|column| Column::from(&**column)).collect() }
    }
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub struct Tuples<'a> {
    pub input: u32,
    pub batch: Batch<'a>,
    pub times: &'a [i64],
    #[component(name = "first-id")]
    pub first_id: u64,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub struct Windows<'a> {
    pub windows: Vec<Window>,
    pub batch: Batch<'a>,
    pub inputs: &'a [u32],
    pub times: &'a [i64],
}

#[derive(ComponentType, Lower)]
#[component(variant)]
pub enum Event<'a> {
    #[component(name = "tuples")]
    Tuples(Tuples<'a>),
    #[component(name = "windows")]
    Windows(Windows<'a>),
    #[component(name = "timers")]
    Timers(Vec<Timer>),
    #[component(name = "tick-keys")]
    TickKeys,
    #[component(name = "tick")]
    Tick,
    #[component(name = "finish-keys")]
    FinishKeys,
    #[component(name = "finish")]
    Finish,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub struct Keys<'a> {
    pub distinct: Batch<'a>,
    pub indices: &'a [u32],
    pub values: Vec<Column<'a>>,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub struct Call<'a> {
    pub event: Event<'a>,
    pub keys: Option<Keys<'a>>,
    pub now: i64,
    pub watermark: Option<i64>,
    pub epoch: u64,
    #[component(name = "output-budget")]
    pub output_budget: u32,
}
