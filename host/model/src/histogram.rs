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

    pub fn merge(&mut self, other: &Self) {
        self.buckets.resize(self.buckets.len().max(other.buckets.len()), 0);
        self.buckets.iter_mut().zip(&other.buckets).for_each(|(own, count)| *own += count);
        self.count += other.count;
        self.sum += other.sum;
    }

    /// What has been added to it since it was `earlier`.
    pub fn since(&self, earlier: &Self) -> Self {
        let mut buckets = self.buckets.clone();
        buckets.iter_mut().zip(&earlier.buckets).for_each(|(own, count)| *own = own.saturating_sub(*count));
        Self { count: buckets.iter().sum(), sum: (self.sum - earlier.sum).max(0.0), buckets }
    }

    /// The least bound that this share of the values do not pass. The last bucket counts as the one before.
    pub fn bound_of(&self, share: f64) -> Option<f64> {
        let (wanted, mut seen) = ((share * self.count as f64).ceil().max(1.0) as u64, 0);
        let bucket = self.buckets.iter().position(|count| {
            seen += count;
            seen >= wanted
        })?;
        Some(BUCKET_BOUNDS[bucket.min(BUCKET_BOUNDS.len() - 1)])
    }

    pub fn mean(&self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / self.count as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quantile_of_the_recent_values_leaves_out_the_earlier() {
        let mut earlier = Histogram::default();
        earlier.observe(7.0, 1000);
        let mut now = Histogram::default();
        now.observe(0.25, 99);
        now.observe(1.25, 1);
        now.merge(&earlier);
        let recent = now.since(&earlier);
        assert_eq!([0.5, 0.99, 1.0].map(|share| recent.bound_of(share)), [Some(0.5), Some(0.5), Some(2.0)]);
        assert_eq!((recent.mean(), now.bound_of(0.5)), (Some(0.26), Some(10.0)));
        assert_eq!(now.since(&now).bound_of(0.5), None);
    }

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
