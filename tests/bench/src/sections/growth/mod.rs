//! How cost grows: each job is run at two sizes, and must not grow faster than its work does.

mod components;
mod cost;
mod topologies;
mod windows;
mod words;

use anyhow::Result;

use self::cost::{Allowed, compare};
use crate::{Bench, report::Figure};

pub fn measure(bench: &Bench) -> Result<Vec<Figure>> {
    let dimensions = [
        words::input,
        words::keys,
        words::tasks,
        words::hot_key,
        components::measure,
        windows::measure,
        topologies::measure,
    ];
    dimensions.iter().try_fold(Vec::new(), |mut figures, measure| {
        figures.extend(measure(bench)?);
        Ok(figures)
    })
}
