//! Measurements, and how they stand against their targets.

use serde::{Deserialize, Serialize};

use crate::chart::Bar;

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Samples(Vec<f64>);

impl FromIterator<f64> for Samples {
    fn from_iter<I: IntoIterator<Item = f64>>(samples: I) -> Self {
        Self(samples.into_iter().collect())
    }
}

impl Samples {
    pub fn push(&mut self, sample: f64) {
        self.0.push(sample);
    }

    /// Round by round, so that each ratio is of two runs that were close in time.
    pub fn over(&self, baseline: &Self) -> Self {
        self.0.iter().zip(&baseline.0).map(|(sample, baseline)| sample / baseline).collect()
    }

    fn sorted(&self) -> Vec<f64> {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted
    }

    /// The lowest sample that `percent` of them do not exceed.
    pub fn percentile(&self, percent: usize) -> f64 {
        self.sorted()[(self.0.len() * percent).div_ceil(100).max(1) - 1]
    }

    pub fn median(&self) -> f64 {
        let sorted = self.sorted();
        sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
    }

    pub fn highest(&self) -> f64 {
        self.percentile(100)
    }
}

#[derive(Clone, Copy)]
enum Target {
    AtLeast(f64),
    AtMost(f64),
}

pub struct Figure {
    name: String,
    samples: Samples,
    unit: &'static str,
    target: Option<Target>,
    pub bar: Option<Bar>,
}

impl Figure {
    pub fn new(name: impl Into<String>, samples: &Samples, unit: &'static str) -> Self {
        Self { name: name.into(), samples: samples.clone(), unit, target: None, bar: None }
    }

    pub fn once(name: impl Into<String>, sample: f64, unit: &'static str) -> Self {
        Self::new(name, &Samples(vec![sample]), unit)
    }

    pub fn ratio(name: impl Into<String>, samples: &Samples, baseline: &Samples) -> Self {
        Self::new(name, &samples.over(baseline), "x")
    }

    pub fn at_least(self, bound: f64) -> Self {
        Self { target: Some(Target::AtLeast(bound)), ..self }
    }

    pub fn at_most(self, bound: f64) -> Self {
        Self { target: Some(Target::AtMost(bound)), ..self }
    }

    /// Puts it in a panel of the chart.
    pub fn bar(self, panel: impl Into<String>, contestant: impl Into<String>) -> Self {
        let (panel, contestant, unit) = (panel.into(), contestant.into(), self.unit.to_owned());
        Self { bar: Some(Bar { panel, contestant, unit, samples: self.samples.clone() }), ..self }
    }

    pub fn line(&self, judged: bool) -> String {
        let Self { name, samples, unit, target, .. } = self;
        let median = samples.median();
        let range = match samples.0.len() {
            1 => String::new(),
            _ => format!("({} to {})", rounded(samples.percentile(0)), rounded(samples.highest())),
        };
        let verdict = target.map(|target| {
            let (relation, bound, met) = match target {
                Target::AtLeast(bound) => ("at least", bound, median >= bound),
                Target::AtMost(bound) => ("at most", bound, median <= bound),
            };
            let verdict = match (judged, met) {
                (false, _) => "not judged",
                (true, true) => "met",
                (true, false) => "MISSED",
            };
            format!("target {relation} {bound}: {verdict}")
        });
        let line = format!("{name:<44} {:>7} {unit:<10} {range:<20} {}", rounded(median), verdict.unwrap_or_default());
        line.trim_end().to_owned()
    }
}

pub fn rounded(value: f64) -> String {
    match value {
        100.0.. => format!("{value:.0}"),
        10.0.. => format!("{value:.1}"),
        _ => format!("{value:.2}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_judged_on_the_median_of_the_ratios_of_each_round() {
        let (ours, theirs) = (Samples(vec![8.0, 9.0, 20.0]), Samples(vec![2.0, 4.5, 8.0]));
        let line = |figure: Figure| figure.line(true).split_whitespace().collect::<Vec<_>>().join(" ");
        let ratio = || Figure::ratio("speed", &ours, &theirs);
        assert_eq!(line(ratio().at_least(3.0)), "speed 2.50 x (2.00 to 4.00) target at least 3: MISSED");
        assert_eq!(line(ratio().at_most(3.0)), "speed 2.50 x (2.00 to 4.00) target at most 3: met");
    }

    #[test]
    fn percentiles_go_by_rank() {
        let samples: Samples = (1..=200).rev().map(f64::from).collect();
        assert_eq!([samples.percentile(99), samples.highest(), samples.median()], [198.0, 200.0, 100.5]);
    }
}
