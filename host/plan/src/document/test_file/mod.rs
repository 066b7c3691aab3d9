//! A file of tests: inputs for a topology, and what should come of them.
//!
//! It is read in two steps, since its rows mean something only once the topology has been planned.

mod cases;
mod rows;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use arashi_model::{Batch, Column, Field};
use serde_json::{Map, Value as Json};

use self::cases::CaseReader;
use super::{
    decode,
    keys::Keys,
    reader::{Folders, Item, Mapping, Reader},
    tree::{self, Yaml},
};
use crate::{
    Plan, Report,
    report::{Checked, Problems, Span, all},
};

const MAX_ENTRIES: usize = 10_000;
const FILE: Keys = Keys { of: "a test file", required: &["topology", "tests"], optional: &["set", "secrets"] };

/// Adds a JSON text, or a missing value, to the column of a field. The error says why it does not fit.
pub type PushJson = fn(&mut Column, &Field, Option<&str>) -> Result<(), String>;

pub struct TestFile {
    pub topology: PathBuf,
    pub sets: Vec<(String, String)>,
    pub secrets: BTreeMap<String, String>,
    name: String,
    text: String,
    tests: Yaml,
}

pub struct Test {
    pub name: String,
    pub line: usize,
    /// Where the virtual clock starts.
    pub start: i64,
    pub steps: Vec<TestStep>,
    /// Once the input has ended.
    pub checks: Checks,
    pub dropped: u64,
}

#[derive(Default)]
pub struct TestStep {
    pub inputs: Vec<TestInput>,
    pub wait: Duration,
    pub checks: Checks,
}

pub struct TestInput {
    pub node: usize,
    pub stream: usize,
    pub batch: Batch,
}

#[derive(Default)]
pub struct Checks {
    pub is_ordered: bool,
    /// By the sink's node.
    pub outputs: Vec<(usize, ExpectedRows)>,
    pub dead_letters: Option<Vec<ExpectedDeadLetter>>,
    pub answers: Vec<ExpectedAnswer>,
}

/// Only its fields are compared.
pub struct ExpectedRows {
    pub line: usize,
    pub fields: Vec<Field>,
    pub batch: Batch,
}

pub struct ExpectedAnswer {
    pub query: String,
    pub arguments: String,
    pub rows: ExpectedRows,
}

/// What is left out may be anything.
pub struct ExpectedDeadLetter {
    pub component: Option<String>,
    /// A part of it.
    pub reason: Option<String>,
    pub values: Map<String, Json>,
}

impl TestFile {
    /// `folder` is the one that the file is in.
    pub fn parse(name: &str, bytes: &[u8], folder: &Path) -> Result<Self, Report> {
        let mut problems = Problems::default();
        let text = decode(bytes, &mut problems).unwrap_or_default();
        let mut read = || -> Checked<Self> {
            let root = tree::parse(&text, &[], &mut problems)?;
            let mut reader = Reader::new(&mut problems);
            let top = reader.mapping(Item { key: Span::START.of("the file"), yaml: &root }, &FILE)?;
            let (sets, secrets) = (reader.texts(&top, "set"), reader.texts(&top, "secrets"));
            let topology = reader.scalar(top.required("topology")?, "the path of a topology file")?;
            Ok(Self {
                topology: Folders { file: folder.to_owned(), working: folder.to_owned() }.resolve(topology),
                sets: sets?,
                secrets: secrets?.into_iter().collect(),
                name: name.to_owned(),
                text: text.clone(),
                tests: top.required("tests")?.yaml.clone(),
            })
        };
        let file = if text.is_empty() && !bytes.is_empty() { None } else { read().ok() };
        file.filter(|_| problems.is_empty()).ok_or_else(|| report(problems, name, &text))
    }

    pub fn tests(&self, plan: &Plan, push: PushJson) -> Result<Vec<Test>, Report> {
        let mut problems = Problems::default();
        let mut cases = CaseReader { reader: Reader::new(&mut problems), plan, push, is_ordered: false };
        let list =
            cases.reader.nonempty_list(Item { key: self.tests.span.of("tests"), yaml: &self.tests }, MAX_ENTRIES);
        let tests = list.and_then(|list| all(list.into_iter().map(|item| cases.test(item))));
        tests.ok().filter(|_| problems.is_empty()).ok_or_else(|| report(problems, &self.name, &self.text))
    }

    /// Suits a report on its topology to a test, which has no `--set`.
    pub fn advise_on(&self, mut report: Report) -> Report {
        for problem in &mut report.problems {
            let help = problem.help.as_deref().unwrap_or_default();
            if problem.message.contains("`--set ") || help.contains("`--set ") {
                problem.help = Some(format!("{help} (for a test, `--set` is the mapping `set:` in {})", self.name));
            }
        }
        report
    }
}

fn report(problems: Problems, name: &str, text: &str) -> Report {
    Report { subject: "the test file", ..problems.into_report(name, text) }
}

impl Reader<'_> {
    fn texts(&mut self, top: &Mapping, key: &str) -> Checked<Vec<(String, String)>> {
        let entries = top.optional(key, |item| self.named(item, MAX_ENTRIES))?.unwrap_or_default();
        all(entries.into_iter().map(|item| Ok((item.key.to_string(), self.any_text(item)?))))
    }

    /// As it was typed. It may be empty.
    fn any_text(&mut self, item: Item) -> Checked<String> {
        match item.yaml.value.as_ref()? {
            tree::Value::Scalar(scalar) if scalar.text.is_empty() => Ok(String::new()),
            _ => Ok(self.scalar(item, "text")?.text.clone()),
        }
    }
}
