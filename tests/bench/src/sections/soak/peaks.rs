//! Whether something levels off: its peak in the last quarter of a run, against its peak before that.

use super::Footprint;
use crate::report::Figure;

/// A size may peak this many times as high.
const SIZE_SLACK: f64 = 1.05;
/// Counts are small, and come and go by a few. Losing one at each upgrade would add 30 in a quarter of the usual run.
const COUNT_SLACK: f64 = 10.0;

/// By quarter.
pub struct Peaks([f64; 4]);

impl Peaks {
    pub fn of(footprints: &[Footprint], pick: fn(&Footprint) -> f64) -> Self {
        let quarter = |index: usize| &footprints[index * footprints.len() / 4..(index + 1) * footprints.len() / 4];
        Self([0, 1, 2, 3].map(|index| quarter(index).iter().map(pick).fold(0.0, f64::max)))
    }

    pub fn as_size(&self, name: &str) -> Vec<Figure> {
        let growth = Figure::once(format!("{name}, last quarter / the others"), self.0[3] / self.earlier(), "x");
        self.quarters(name, "MB").chain([growth.at_most(SIZE_SLACK)]).collect()
    }

    pub fn as_count(&self, name: &str) -> Vec<Figure> {
        let growth = Figure::once(format!("{name}, last quarter - the others"), self.0[3] - self.earlier(), "");
        self.quarters(name, "").chain([growth.at_most(COUNT_SLACK)]).collect()
    }

    fn earlier(&self) -> f64 {
        self.0[..3].iter().copied().fold(0.0, f64::max)
    }

    fn quarters(&self, name: &str, unit: &'static str) -> impl Iterator<Item = Figure> {
        (1..).zip(self.0).map(move |(number, peak)| Figure::once(format!("{name}, quarter {number}"), peak, unit))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_saw_tooth_is_level_and_a_slow_leak_is_not() {
        let are_level = |bytes: fn(u64) -> u64| {
            let footprints = (0..1800).map(|second| Footprint { memory_bytes: bytes(second), ..Footprint::default() });
            let peaks = Peaks::of(&footprints.collect::<Vec<_>>(), |it| it.memory_bytes as f64);
            [peaks.as_size(""), peaks.as_count("")].map(|figures| figures[4].line(true).ends_with("met"))
        };
        assert_eq!(are_level(|second| 300 + second % 700), [true, true]);
        assert_eq!(are_level(|second| 300 + second / 15), [false, false]);
    }
}
