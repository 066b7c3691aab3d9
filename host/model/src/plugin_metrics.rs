//! What a component's plugin measures for itself.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{Histogram, shorten};

pub const MAX_PLUGIN_METRICS: usize = 64;
const MAX_NAME_BYTES: usize = 64;

/// Shared by the component's tasks. An error says why a measurement was left out.
#[derive(Default)]
pub struct PluginMetrics(Mutex<BTreeMap<String, Metric>>);

enum Metric {
    Counter(f64),
    /// By task.
    Gauge(BTreeMap<usize, f64>),
    Histogram(Histogram),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reading {
    Counter(f64),
    Gauge(f64),
    Histogram(Histogram),
}

impl Reading {
    /// Adds what other tasks of the component measured under the same name.
    pub fn merge(&mut self, other: &Self) {
        match (self, other) {
            (Self::Counter(sum), Self::Counter(more)) | (Self::Gauge(sum), Self::Gauge(more)) => *sum += more,
            (Self::Histogram(all), Self::Histogram(more)) => all.merge(more),
            _ => {}
        }
    }
}

impl PluginMetrics {
    pub fn add(&self, name: &str, amount: f64) -> Result<(), String> {
        self.update(name, Metric::Counter(0.0), &[amount], |metric| match metric {
            Metric::Counter(_) if amount < 0.0 => Err("a counter cannot go down; use a gauge".to_owned()),
            Metric::Counter(total) => {
                *total = (*total + amount).min(f64::MAX);
                Ok(())
            }
            other => Err(other.clash()),
        })
    }

    pub fn set(&self, name: &str, task: usize, value: f64) -> Result<(), String> {
        self.update(name, Metric::Gauge(BTreeMap::new()), &[value], |metric| {
            let Metric::Gauge(by_task) = metric else { return Err(metric.clash()) };
            by_task.insert(task, value);
            Ok(())
        })
    }

    pub fn observe(&self, name: &str, values: &[f64]) -> Result<(), String> {
        self.update(name, Metric::Histogram(Histogram::default()), values, |metric| {
            let Metric::Histogram(histogram) = metric else { return Err(metric.clash()) };
            values.iter().filter(|value| value.is_finite()).for_each(|&value| histogram.observe(value, 1));
            Ok(())
        })
    }

    pub fn read(&self) -> BTreeMap<String, Reading> {
        let read = |metric: &Metric| match metric {
            Metric::Counter(total) => Reading::Counter(*total),
            Metric::Gauge(by_task) => Reading::Gauge(by_task.values().sum::<f64>().clamp(f64::MIN, f64::MAX)),
            Metric::Histogram(histogram) => Reading::Histogram(histogram.clone()),
        };
        self.0.lock().iter().map(|(name, metric)| (name.clone(), read(metric))).collect()
    }

    /// `change` is called if any of `values` is finite.
    fn update(
        &self,
        name: &str,
        first: Metric,
        values: &[f64],
        change: impl FnOnce(&mut Metric) -> Result<(), String>,
    ) -> Result<(), String> {
        let mut metrics = self.0.lock();
        let attempt = || {
            if values.iter().any(|value| value.is_finite()) {
                if !metrics.contains_key(name) {
                    check_new_name(name, metrics.len())?;
                    metrics.insert(name.to_owned(), first);
                }
                metrics.get_mut(name).map_or(Ok(()), change)?;
            }
            values.iter().find(|value| !value.is_finite()).map_or(Ok(()), |value| Err(format!("{value} is not finite")))
        };
        attempt().map_err(|reason| {
            let start = &name[..name.floor_char_boundary(2 * MAX_NAME_BYTES)];
            format!("a value of the metric `{}` was left out: {reason}", shorten(start.to_owned(), MAX_NAME_BYTES))
        })
    }
}

fn check_new_name(name: &str, names_in_use: usize) -> Result<(), String> {
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_';
    if name.len() > MAX_NAME_BYTES || !name.starts_with(|c: char| c.is_ascii_lowercase()) || !name.bytes().all(is_plain)
    {
        return Err(format!("a name has up to {MAX_NAME_BYTES} of a-z, 0-9 and _, and starts with a letter"));
    }
    if names_in_use >= MAX_PLUGIN_METRICS {
        return Err(format!("a component can have {MAX_PLUGIN_METRICS} metrics; do not make names from data"));
    }
    Ok(())
}

impl Metric {
    fn clash(&self) -> String {
        let kind = match self {
            Self::Counter(_) => "counter",
            Self::Gauge(_) => "gauge",
            Self::Histogram(_) => "histogram",
        };
        format!("it was first used as a {kind}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gauge_is_the_sum_of_each_tasks_last_value() {
        let metrics = PluginMetrics::default();
        for (task, value) in [(0, 5.0), (1, 2.0), (0, 1.0)] {
            metrics.set("depth", task, value).unwrap();
        }
        assert_eq!(metrics.read()["depth"], Reading::Gauge(3.0));
    }

    #[test]
    fn names_and_values_are_bounded_and_what_is_left_out_is_explained() {
        let metrics = PluginMetrics::default();
        for name in ["", "Upper", "9th", "a b", "é", &"a".repeat(65)] {
            assert!(metrics.add(name, 1.0).unwrap_err().contains("starts with a letter"), "{name}");
        }
        assert!(metrics.observe("sizes", &[1.0, f64::NAN, 3.0]).unwrap_err().contains("NaN is not finite"));
        assert!(matches!(&metrics.read()["sizes"], Reading::Histogram(it) if it.mean() == Some(2.0)));
        assert!(metrics.add("sizes", 1.0).unwrap_err().contains("first used as a histogram"));
        (1..MAX_PLUGIN_METRICS).for_each(|number| metrics.add(&format!("n{number}"), 1.0).unwrap());
        assert!(metrics.add("one_more", 1.0).unwrap_err().contains("can have 64 metrics"));
        assert!(metrics.add("n1", -1.0).unwrap_err().contains("cannot go down"));
        assert!(metrics.add("n1", f64::INFINITY).is_err());
        assert_eq!(metrics.read()["n1"], Reading::Counter(1.0));
    }
}
