//! YAML as a tree that remembers where each value was written, within fixed bounds.

use std::{collections::HashMap, ops::Range, sync::Arc};

use indexmap::{IndexMap, map::Entry};
use saphyr_parser::{Event, Parser, ScalarStyle, ScanError, StrInput};

use super::placeholders::Placeholders;
use crate::report::{Checked, Problems, Span};

const MAX_DEPTH: usize = 32;
/// The most that a file may come to once its aliases and placeholders are written out.
pub const MAX_EXPANDED_BYTES: usize = 8 << 20;
/// What a value counts for beside its text.
const VALUE_BYTES: usize = 8;
const MERGE_KEY: &str = "<<";

#[derive(Clone)]
pub struct Yaml {
    pub span: Span,
    pub value: Checked<Value>,
}

#[derive(Clone)]
pub enum Value {
    Scalar(Arc<Scalar>),
    List(Arc<[Yaml]>),
    Mapping(Arc<Entries>),
}

/// Each key's place, and its value.
pub type Entries = IndexMap<String, (Span, Yaml)>;

pub struct Scalar {
    pub text: String,
    pub typing: Typing,
    /// As a path, it is then relative to the working folder.
    pub begins_with_set: bool,
    /// Where each `${secret:name}` stands in the text, unfilled.
    pub secrets: Vec<Range<usize>>,
}

/// What a scalar may be beside text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Typing {
    Text,
    /// Unquoted: a number, a boolean or null.
    Plain,
    /// One placeholder and nothing else: a number or a boolean.
    Filled {
        is_quoted: bool,
    },
}

impl Yaml {
    pub fn is_null(&self) -> bool {
        matches!(&self.value, Ok(Value::Scalar(scalar))
            if scalar.typing == Typing::Plain && matches!(&*scalar.text, "" | "~" | "null" | "Null" | "NULL"))
    }

    pub fn is_list(&self) -> bool {
        matches!(self.value, Ok(Value::List(_)))
    }

    pub fn entries(&self) -> Option<&Entries> {
        match &self.value {
            Ok(Value::Mapping(entries)) => Some(entries),
            _ => None,
        }
    }

    /// The place of the innermost key or item that exists along `path`.
    pub fn span_along(&self, path: &[String]) -> Option<Span> {
        let (step, rest) = path.split_first()?;
        let (span, inner) = self.inner(step)?;
        Some(inner.span_along(rest).unwrap_or(span))
    }

    /// The value under a key or at an index, with the place of that key or item.
    pub fn inner(&self, step: &str) -> Option<(Span, &Self)> {
        match self.value.as_ref().ok()? {
            Value::Mapping(entries) => entries.get(step).map(|(span, inner)| (*span, inner)),
            Value::List(items) => items.get(step.parse::<usize>().ok()?).map(|item| (item.span, item)),
            Value::Scalar(_) => None,
        }
    }
}

/// Fails where the rest of the file cannot be read. Lesser problems spoil only their own value.
pub fn parse(text: &str, sets: &[(String, String)], problems: &mut Problems) -> Checked<Yaml> {
    let mut builder = Builder {
        text,
        events: Parser::new_from_str(text),
        placeholders: Placeholders::new(sets),
        anchors: HashMap::new(),
        expanded_bytes: 0,
        problems,
    };
    let root = builder.only_document()?;
    builder.placeholders.finish(builder.problems);
    Ok(root)
}

struct Builder<'a> {
    text: &'a str,
    events: Parser<'a, StrInput<'a>>,
    placeholders: Placeholders<'a>,
    anchors: HashMap<usize, Measured>,
    expanded_bytes: usize,
    problems: &'a mut Problems,
}

/// An alias shares its value, but is charged as a copy, because readers will walk it as one.
#[derive(Clone)]
struct Measured {
    yaml: Yaml,
    bytes: usize,
    height: usize,
}

impl<'a> Builder<'a> {
    fn only_document(&mut self) -> Checked<Yaml> {
        let mut root = None;
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => break,
                (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
                (event, span) => {
                    let document = self.value(event, span, 0)?.yaml;
                    if !document.is_null() && root.replace(document).is_some() {
                        return Err(self.problems.add(span, "this is a second document", "a file holds one topology"));
                    }
                }
            }
        }
        root.ok_or_else(|| self.problems.add(Span::NOWHERE, "the file is empty", "begin with `name:` and `spouts:`"))
    }

    fn next(&mut self) -> Checked<(Event<'a>, Span)> {
        match self.events.next_event() {
            Some(Ok((event, saphyr_parser::Span { start, end }))) => {
                let length = if start.line() == end.line() { end.col().saturating_sub(start.col()) } else { 1 };
                Ok((event, Span { line: start.line(), column: start.col(), length }))
            }
            Some(Err(error)) => {
                let span = Span { line: error.marker().line(), column: error.marker().col(), length: 1 };
                let message = format!("this is not valid YAML: {}", error.info());
                Err(self.problems.add(span, message, syntax_help(self.text, &error)))
            }
            None => Err(self.problems.add_plain(Span::NOWHERE, "the file ends in the middle of a value")),
        }
    }

    fn value(&mut self, event: Event<'a>, span: Span, depth: usize) -> Checked<Measured> {
        let bytes_before = self.expanded_bytes;
        self.charge(span, VALUE_BYTES, depth)?;
        let (mut value, height, anchor, tag) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                let scalar = self.placeholders.fill(&text, style == ScalarStyle::Plain, span, self.problems);
                self.charge(span, scalar.as_ref().map_or(0, |scalar| scalar.text.len()), depth)?;
                (scalar.map(|scalar| Value::Scalar(Arc::new(scalar))), 0, anchor, tag)
            }
            Event::SequenceStart(anchor, tag) => {
                let (items, height) = self.list(depth)?;
                (Ok(Value::List(items.into())), height, anchor, tag)
            }
            Event::MappingStart(anchor, tag) => {
                let (entries, height) = self.mapping(depth)?;
                (entries.map(|entries| Value::Mapping(Arc::new(entries))), height, anchor, tag)
            }
            Event::Alias(anchor) if self.anchors.contains_key(&anchor) => {
                let Measured { yaml, bytes, height } = self.anchors[&anchor].clone();
                self.charge(span, bytes, depth + height)?;
                (yaml.value, height, 0, None)
            }
            _ => {
                return Err(self.problems.add_plain(span, "an alias must follow the whole of the value that it names"));
            }
        };
        if let Some(tag) = tag {
            let message = format!("the tag `{}` has no meaning in a topology", tag.suffix);
            value = Err(self.problems.add(span, message, "remove it; quotes make a value text"));
        }
        let measured = Measured { yaml: Yaml { span, value }, bytes: self.expanded_bytes - bytes_before, height };
        if anchor != 0 {
            self.anchors.insert(anchor, measured.clone());
        }
        Ok(measured)
    }

    fn list(&mut self, depth: usize) -> Checked<(Vec<Yaml>, usize)> {
        let (mut items, mut height) = (Vec::new(), 0);
        loop {
            let (event, span) = self.next()?;
            if event == Event::SequenceEnd {
                return Ok((items, height));
            }
            let item = self.value(event, span, depth + 1)?;
            height = height.max(item.height + 1);
            items.push(item.yaml);
        }
    }

    fn mapping(&mut self, depth: usize) -> Checked<(Checked<Entries>, usize)> {
        let (mut entries, mut height) = (Entries::new(), 0);
        loop {
            let (key, key_span) = match self.next()? {
                (Event::MappingEnd, _) => return Ok((self.merged(entries), height)),
                (Event::Scalar(key, ..), span) if !key.contains("${") => (key.into_owned(), span),
                (_, span) => {
                    let help = "a key cannot be a placeholder, an alias, a list or a mapping";
                    return Err(self.problems.add(span, "this key is not plain text", help));
                }
            };
            self.charge(key_span, VALUE_BYTES + key.len(), depth)?;
            let (event, span) = self.next()?;
            // A value that is left out, or that opens on the next line, is best shown at its key.
            let has_no_mark = match &event {
                Event::Scalar(text, ScalarStyle::Plain, ..) => text.is_empty(),
                Event::Scalar(..) => false,
                _ => span.line != key_span.line,
            };
            let value = self.value(event, if has_no_mark { key_span } else { span }, depth + 1)?;
            height = height.max(value.height + 1);
            match entries.entry(key) {
                Entry::Vacant(entry) => drop(entry.insert((key_span, value.yaml))),
                Entry::Occupied(first) => {
                    let help = format!("the first is on line {}; rename or remove one", first.get().0.line);
                    self.problems.add(key_span, format!("`{}` is given twice", first.key()), help);
                }
            }
        }
    }

    /// Applies `<<: *anchor`, which adds the entries that a mapping does not have itself.
    fn merged(&mut self, mut entries: Entries) -> Checked<Entries> {
        let Some((_, merge)) = entries.shift_remove(MERGE_KEY) else { return Ok(entries) };
        let sources = match merge.value.as_ref()? {
            Value::List(items) => items,
            _ => std::slice::from_ref(&merge),
        };
        for source in sources {
            let Value::Mapping(source) = source.value.as_ref()? else {
                return Err(self.problems.add(source.span, "`<<` merges only mappings", "write `<<: *anchor`"));
            };
            for (key, entry) in source.iter() {
                entries.entry(key.clone()).or_insert_with(|| entry.clone());
            }
        }
        Ok(entries)
    }

    fn charge(&mut self, span: Span, bytes: usize, depth: usize) -> Checked<()> {
        self.expanded_bytes += bytes;
        if depth > MAX_DEPTH {
            Err(self.problems.add_plain(span, format!("values are nested more than {MAX_DEPTH} deep")))
        } else if self.expanded_bytes > MAX_EXPANDED_BYTES {
            let message = format!("aliases and placeholders expand the file past {} MiB", MAX_EXPANDED_BYTES >> 20);
            Err(self.problems.add(span, message, "keep large data in a file of its own, and read it with a spout"))
        } else {
            Ok(())
        }
    }
}

fn has_lookalike(line: &str) -> bool {
    line.contains(|c: char| c == '：' || (c.is_whitespace() && !c.is_ascii()))
}

fn syntax_help(text: &str, error: &ScanError) -> &'static str {
    let line = text.lines().nth(error.marker().line().saturating_sub(1)).unwrap_or_default();
    let from_previous: String = line.chars().skip(error.marker().col().saturating_sub(1)).collect();
    if from_previous.starts_with("${") {
        "inside { } or [ ], a placeholder needs quotes: \"${name}\""
    } else if line.starts_with("```") {
        "remove the Markdown fence around the topology"
    } else if text.lines().skip(error.marker().line().saturating_sub(2)).take(2).any(has_lookalike) {
        "this line or the one before has a no-break or full-width space or colon; type a plain one"
    } else if line.trim_start_matches(' ').starts_with('\t') {
        "indent with spaces, not tabs"
    } else {
        "check the indentation, brackets and quotes here and on the line before"
    }
}
