//! Words that pass through a chain of bolts before they are counted.

use std::fs;

use anyhow::Result;
use serde_json::json;

use super::{Allowed, compare, cost::Cost, words};
use crate::{Bench, inputs::Text, report::Figure, repository, sections::word_count::finish_and_check};

const COPIES: u64 = 4;

pub fn measure(bench: &Bench) -> Result<Vec<Figure>> {
    let words: Vec<_> = bench.inputs.bible.split_ascii_whitespace().collect();
    let text = words::text_of(bench, "words", &words, 1, words::copies(bench, COPIES))?;
    let scratch = bench.arashi.scratch()?;
    let run = |&links: &usize, text: &Text| {
        let file = scratch.path().join("chain.yaml");
        fs::write(&file, chain(links))?;
        let run = bench.arashi.run(&file)?.set("input", text.path.display()).with_new_data_folder();
        Ok(Cost::of(|| finish_and_check(run, text))?.0)
    };
    // The first run builds and compiles the plugin.
    let few_words = words::text_of(bench, "few-words", &words[..10], 1, 1)?;
    run(&1, &few_words)?;
    let allowed = Allowed { cpu: 11.0, memory: 10.0 };
    compare(bench, "components", &[("5", 5), ("50", 50)], allowed, |links| run(links, &text))
}

/// JSON is YAML too.
fn chain(links: usize) -> String {
    let name = |link: usize| format!("link-{link}");
    let mut topology = json!({
        "name": "chain",
        "plugins": { "probes": repository("tests/plugins/probes"), "words": repository("plugins/words") },
        "spouts": { name(0): { "use": "file", "config": { "path": "${input}" } } },
        "bolts": {
            "count": {
                "use": "words/count",
                "config": { "emit": "totals" },
                "inputs": [{ "from": name(links), "fields": ["line"], "grouping": "fields", "by": ["line"] }],
            },
            "out": { "use": "stdout", "inputs": [{ "from": "count" }] },
        },
    });
    for link in 1..=links {
        topology["bolts"][name(link)] = json!({ "use": "probes/dawdle", "inputs": [{ "from": name(link - 1) }] });
    }
    topology.to_string()
}
