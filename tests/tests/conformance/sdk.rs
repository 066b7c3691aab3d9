//! One language's plugin, and topologies around it.

use std::{path::PathBuf, sync::Mutex};

use arashi_tests::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sdk {
    Rust,
    Python,
    Js,
}

impl Sdk {
    /// The plugin's source, built and compiled by now, so that tests do not each do that at once.
    pub fn folder(self) -> PathBuf {
        static READY: Mutex<Vec<Sdk>> = Mutex::new(Vec::new());
        let folder = repository(&format!("tests/plugins/conformance-{self:?}").to_lowercase());
        let mut ready = READY.lock().unwrap_or_else(|failed| failed.into_inner());
        if !ready.contains(&self) {
            Scratch::new().arashi(["inspect"]).args([&folder]).output().succeeds();
            ready.push(self);
        }
        folder
    }

    /// Runs a topology in which the plugin is called `it`.
    pub fn run(self, dir: &Scratch, body: &str) -> Invocation {
        self.run_granting(dir, "", body)
    }

    pub fn run_granting(self, dir: &Scratch, grants: &str, body: &str) -> Invocation {
        let path = json!(self.folder());
        dir.run(&format!("name: conformance\nplugins: {{ it: {{ path: {path}, {grants} }} }}\n{body}")).dead_letters()
    }

    /// Runs one bolt from standard input to standard output. `keys` are the bolt's, and `fields` those of JSON Lines.
    pub fn bolt(self, dir: &Scratch, keys: &str, fields: &str) -> Invocation {
        self.run(dir, &through(keys, fields))
    }
}

/// A topology's components: the spout `in`, the bolt `tested`, and the sink `out`.
pub fn through(keys: &str, fields: &str) -> String {
    let format = if fields.is_empty() { String::new() } else { format!("format: jsonl, fields: {{ {fields} }}") };
    format!(
        "spouts:
  in: {{ use: stdin, config: {{ {format} }} }}
bolts:
  tested: {{ {keys}, inputs: {{ from: in }} }}
  out: {{ use: stdout, inputs: {{ from: tested }} }}
"
    )
}

pub const ORDER: &str = r#"key: text, op: text, a: "int?", b: "int?""#;

/// A line of input for `obey`.
pub fn order(key: &str, op: &str, a: impl Into<Value>, b: impl Into<Value>) -> String {
    json!({ "key": key, "op": op, "a": a.into(), "b": b.into() }).to_string() + "\n"
}

/// Each row as its values, with spaces between.
pub fn table(rows: &Rows) -> Vec<String> {
    let cell = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    rows.iter().map(|row| row.as_object().unwrap().values().map(cell).collect::<Vec<_>>().join(" ")).collect()
}
