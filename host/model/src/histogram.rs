//! Counts of values by size, in buckets that suit any unit.

use serde::{Deserialize, Serialize};

/// The upper bounds of all buckets but the last, which has none. A bound is in its bucket.
pub const BUCKET_BOUNDS: [f64; 47] = [
    0.0, 1e-6, 2e-6, 5e-6, 1e-5, 2e-5, 5e-5, 1e-4, 2e-4, 5e-4, 1e-3, 2e-3, 5e-3, 1e-2, 2e-2, 5e-2, 0.1, 0.2, 0.5, 1.0,
    2.0, 5.0, 1e1, 2e1, 5e1, 1e2, 2e2, 5e2, 1e3, 2e3, 5e3, 1e4, 2e4, 5e4, 1e5, 2e5, 5e5, 1e6, 2e6, 5e6, 1e7, 2e7, 5e7,
    1e8, 2e8, 5e8, 1e9,
];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Histogram {
    pub count: u64,
    pub sum: f64,
    /// By bucket, up to the last one that has been used.
    pub buckets: Vec<u64>,
}

impl Histogram {
    /// Counts a finite value `times` over.
    pub fn observe(&mut self, value: f64, times: u64) {
        let bucket = BUCKET_BOUNDS.partition_point(|&bound| bound < value);
        if self.buckets.len() <= bucket {
            self.buckets.resize(bucket + 1, 0);
        }
        self.buckets[bucket] += times;
        self.count += times;
        self.sum = (self.sum + value * times as f64).clamp(f64::MIN, f64::MAX);
    }

    pub fn mean(&self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / self.count as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_goes_to_the_first_bucket_whose_bound_it_does_not_pass() {
        for (value, bound) in [(-3.0, Some(0.0)), (0.002, Some(0.002)), (0.0021, Some(0.005)), (2e9, None)] {
            let mut histogram = Histogram::default();
            histogram.observe(value, 3);
            assert_eq!(BUCKET_BOUNDS.get(histogram.buckets.len() - 1).copied(), bound);
            assert_eq!((histogram.buckets.last(), histogram.count), (Some(&3), 3));
        }
    }
}
