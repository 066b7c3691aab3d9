//! What came of each test, for people or for scripts.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use arashi_model::shorten;
use arashi_plan::Test;
use arashi_server::{Difference, Findings};
use serde_json::{Value, json};
use similar::{Algorithm, ChangeTag, capture_diff_slices_deadline};

use crate::{exit::Exit, table::counted, terminal};

const MAX_LINES: usize = 40;
const MAX_LINE_BYTES: usize = 2000;
/// After this the diff is still right, but may not be the shortest.
const DIFF_TIME: Duration = Duration::from_secs(1);

pub struct Report {
    /// With `--json`.
    results: Option<Vec<Value>>,
    passed: u64,
    failed: u64,
}

impl Report {
    pub fn new(json: bool) -> Self {
        Self { results: json.then(Vec::new), passed: 0, failed: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.passed + self.failed == 0
    }

    pub fn add(&mut self, file: &Path, test: &Test, findings: Findings) -> anyhow::Result<()> {
        let (file, passed) = (file.to_string_lossy(), findings.passed());
        *(if passed { &mut self.passed } else { &mut self.failed }) += 1;
        let Findings { differences, failure, log } = findings;
        if let Some(results) = &mut self.results {
            results.push(json!({
                "file": file, "line": test.line, "name": test.name, "passed": passed,
                "differences": differences, "failure": failure, "log": log,
            }));
            return Ok(());
        }
        let mut lines = vec![format!("{} {}", if passed { "ok    " } else { "FAILED" }, test.name)];
        for difference in &differences {
            lines.push(format!("  {file}:{}: {} differs (- expected, + actual)", difference.line, difference.what));
            lines.extend(changes(difference).into_iter().map(|line| format!("    {line}")));
        }
        if let Some(failure) = failure {
            lines.extend(format!("{file}:{}: {failure}", test.line).lines().map(|line| format!("  {line}")));
        }
        if !passed && !log.is_empty() {
            lines.push("  the log:".to_owned());
            lines.extend(log.iter().flat_map(|entry| entry.lines()).map(|line| format!("    {line}")));
        }
        terminal::print(&lines)
    }

    pub fn finish(self) -> anyhow::Result<Exit> {
        let Self { results, passed, failed } = self;
        match results {
            Some(tests) => {
                terminal::print_json(&json!({ "passed": passed, "failed": failed, "tests": tests }).to_string())?
            }
            None if failed == 0 => terminal::print_lines(&format!("{} passed", counted(passed, "test")))?,
            None => terminal::print_lines(&format!("{} failed, and {passed} passed", counted(failed, "test")))?,
        }
        Ok(if failed == 0 { Exit::Done } else { Exit::Failed })
    }
}

fn changes(Difference { expected, actual, .. }: &Difference) -> Vec<String> {
    let steps = capture_diff_slices_deadline(Algorithm::Myers, expected, actual, Some(Instant::now() + DIFF_TIME));
    let (mut lines, mut alike) = (Vec::new(), 0);
    for change in steps.iter().flat_map(|step| step.iter_changes(expected, actual)) {
        match change.tag() {
            ChangeTag::Equal => alike += 1,
            tag => lines.push(format!("{tag} {}", shorten(change.value(), MAX_LINE_BYTES))),
        }
    }
    if let Some(more) = lines.len().checked_sub(MAX_LINES).filter(|&more| more > 0) {
        lines.truncate(MAX_LINES);
        lines.push(format!("and {more} more; --json has them all"));
    }
    lines.extend((alike > 0).then(|| format!("({} alike)", counted(alike, "other row"))));
    lines
}
