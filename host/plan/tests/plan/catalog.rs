//! A catalog in which every plugin has the same exports, one for each thing that a plugin can declare.

use arashi_model::{ConfigProblem, Description, Features, Field, Kind, LookupSchema, StateSchema, Stream, Type};
use arashi_plan::{Catalog, Entry, Export};

pub struct MadeUp;

/// `"id: int, note: text?"`
fn fields(list: &str) -> Vec<Field> {
    let fields = list.split(", ").filter_map(|field| field.split_once(": "));
    fields.map(|(name, ty)| Field::parse(name, ty).unwrap()).collect()
}

fn emitting(kind: Kind, emits: &str) -> Description {
    Description { streams: vec![Stream::new("default", fields(emits))], ..Description::new(kind) }
}

fn bolt(reads: &str, emits: &str) -> Description {
    Description { reads: Some(fields(reads)), ..emitting(Kind::Bolt, emits) }
}

fn with(mut description: Description, change: impl FnOnce(&mut Features)) -> Description {
    change(&mut description.features);
    description
}

fn built_in() -> Vec<(&'static str, Description)> {
    let lines = emitting(Kind::Spout, "line: text");
    vec![
        ("stdin", with(lines.clone(), |it| (it.cannot_rewind, it.single_task) = (true, true))),
        ("file", lines.clone()),
        ("fixed-batch", lines),
        ("stdout", Description::new(Kind::Sink)),
        ("file", Description::new(Kind::Sink)),
    ]
}

fn exports() -> Vec<(&'static str, Description)> {
    let word = || fields("word: text");
    let counts = vec![StateSchema::value("counts", Type::Int)];
    let streams = |streams| Description { streams, ..bolt("word: text", "") };
    let lookup = LookupSchema { state: "limits".into(), key: vec![Type::Text], ty: Type::Float };
    let aggregator = Description { kind: Kind::Aggregator, ..bolt("amount: float", "median: float") };
    vec![
        ("random-words", emitting(Kind::Spout, "word: text")),
        ("orders", emitting(Kind::Spout, "id: int, user: text, amount: float, at: timestamp, note: text?")),
        ("split", bolt("line: text", "word: text")),
        ("misbehave", bolt("line: text", "line: text")),
        ("tag", bolt("word: text", "word: text, component: text, task: int")),
        ("judge", streams(vec![Stream::new("ShortWord", word()), Stream::new("LongWord", word())])),
        ("sift", streams(vec![Stream::new("default", word()), Stream::new("rest", word())])),
        ("route", streams(vec![Stream { direct: true, ..Stream::new("default", word()) }])),
        ("odd", streams(vec![Stream::new("a\"]|<b>%%`\\", fields("x\"&\u{1b}: int"))])),
        (
            "count",
            Description { key: Some(vec![0]), states: counts.clone(), ..bolt("word: text", "word: text, count: int") },
        ),
        (
            "pairs",
            Description { key: Some(vec![1, 0]), states: counts.clone(), ..bolt("id: int, user: text", "n: int") },
        ),
        ("tally", Description { states: counts, ..emitting(Kind::Bolt, "total: int") }),
        ("hold", with(bolt("line: text", "line: text"), |it| it.holds = true)),
        ("greet", bolt("user: text, title: text?", "greeting: text")),
        ("screen", Description { lookups: vec![lookup], ..bolt("user: text, amount: float", "is_odd: bool") }),
        ("spread", with(bolt("amount: float", "spread: float"), |it| it.windows = true)),
        ("median", aggregator.clone()),
        ("sketch", with(aggregator, |it| it.combines = true)),
    ]
}

fn descriptions(plugin: Option<&str>) -> Vec<(&'static str, Description)> {
    if plugin.is_some() { exports() } else { built_in() }
}

impl Catalog for MadeUp {
    fn check_request(&self, _: &arashi_plan::Request) -> Result<(), String> {
        Ok(())
    }

    fn secret(&self, name: &str) -> Result<String, String> {
        match name {
            "pin" => Ok("1234".into()),
            "long" => Ok("x".repeat(64 << 10)),
            _ => Err("set it".into()),
        }
    }

    fn entries(&self, plugin: Option<&str>) -> Result<Vec<Entry>, String> {
        if plugin == Some("broken") {
            return Err("it is not WebAssembly".into());
        }
        let path_keys: &[&str] = if plugin.is_none() { &["path"] } else { &[] };
        Ok(descriptions(plugin)
            .into_iter()
            .map(|(name, it)| Entry { name: name.into(), kind: it.kind, path_keys })
            .collect())
    }

    fn describe(&self, export: &Export) -> Result<Description, Vec<ConfigProblem>> {
        let problem = |key: &str| vec![ConfigProblem { path: vec![key.into()], message: format!("bad `{key}`") }];
        let mut all = descriptions(export.plugin.as_deref()).into_iter();
        let (_, mut description) = all.find(|(name, it)| *name == export.name && it.kind == export.kind).unwrap();
        if export.config.get("refused").is_some() {
            return Err(problem("refused"));
        }
        if export.config["a-number"].is_string() || export.config["a-text"].is_number() {
            return Err(problem("type"));
        }
        if let (Some(declared), Kind::Spout) = (export.config["fields"].as_object(), export.kind) {
            let declared = declared.iter().map(|(name, ty)| Field::parse(name, ty.as_str()?).ok());
            description.streams[0].fields = declared.collect::<Option<_>>().ok_or_else(|| problem("fields"))?;
        }
        Ok(description)
    }

    fn check_input(&self, export: &Export, fields: &[Field]) -> Result<(), String> {
        if export.config["format"] == "lines" && fields.len() != 1 {
            Err("lines have one field".into())
        } else {
            Ok(())
        }
    }
}
