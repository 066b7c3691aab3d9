//! Just enough of Prometheus's text format to add up series whose labels need no escapes.

use std::collections::{BTreeMap, BTreeSet};

use arashi_tests::Client;

pub struct Exposition(Vec<(String, BTreeMap<String, String>, f64)>);

impl Exposition {
    pub fn of(client: &Client) -> Self {
        let answer = client.get("/metrics");
        assert_eq!(answer.status, 200, "{answer:?}");
        let series = answer.body.lines().filter(|line| !line.starts_with('#')).map(|line| {
            let (name, rest) = line.split_once('{').expect(line);
            let (labels, value) = rest.split_once("} ").expect(line);
            let labels = labels.split(',').map(|label| label.split_once('=').expect(line));
            let labels = labels.map(|(name, value)| (name.to_owned(), value.trim_matches('"').to_owned()));
            (name.to_owned(), labels.collect(), value.parse().expect(line))
        });
        Self(series.collect())
    }

    /// `name` is without `arashi_`.
    pub fn sum(&self, name: &str, wanted: &[(&str, &str)]) -> f64 {
        let has = |labels: &BTreeMap<String, String>| {
            wanted.iter().all(|(label, value)| labels.get(*label).is_some_and(|it| it == value))
        };
        self.0.iter().filter(|it| it.0.strip_prefix("arashi_") == Some(name) && has(&it.1)).map(|it| it.2).sum()
    }

    pub fn values_of(&self, label: &str) -> Vec<&str> {
        BTreeSet::from_iter(self.0.iter().map(|(_, labels, _)| labels[label].as_str())).into_iter().collect()
    }
}
