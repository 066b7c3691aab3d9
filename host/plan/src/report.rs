//! Problems with a topology file: gathered as they are found, then shown together at their lines.

use std::{fmt, ops::Deref};

use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::wording::{printable, suggestion};

const MAX_PROBLEMS: usize = 200;
const MAX_MESSAGE_CHARS: usize = 2000;
/// How much of a long line is shown on each side of a problem's column.
const EXCERPT_REACH_CHARS: usize = 100;

/// A stretch of one line. Lines count from 1, and columns, in characters, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Span {
    pub line: usize,
    pub column: usize,
    pub length: usize,
}

impl Span {
    pub const START: Self = Self { line: 1, column: 0, length: 1 };
    /// For a problem that belongs to no line.
    pub const NOWHERE: Self = Self { line: 0, column: 0, length: 0 };

    pub fn of<T>(self, value: T) -> At<T> {
        At { value, span: self }
    }
}

/// A value, and where the file gave it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct At<T> {
    pub value: T,
    pub span: Span,
}

impl At<String> {
    pub fn as_deref(&self) -> At<&str> {
        self.span.of(&self.value)
    }
}

impl<T> Deref for At<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: fmt::Display> fmt::Display for At<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

/// Stands in for a value whose problem is already in the report. Whatever depends on it stays
/// silent, so that one mistake gives one problem.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reported;

impl From<&Reported> for Reported {
    fn from(_: &Reported) -> Self {
        Self
    }
}

pub(crate) type Checked<T> = Result<T, Reported>;

/// Unlike `collect`, goes on after a failure, so that every item gets to report its problems.
pub(crate) fn all<T>(items: impl IntoIterator<Item = Checked<T>>) -> Checked<Vec<T>> {
    items.into_iter().collect::<Vec<_>>().into_iter().collect()
}

#[derive(Default)]
pub(crate) struct Problems {
    found: Vec<(Span, String, Option<String>)>,
    overflowed: bool,
}

impl Problems {
    pub fn add(&mut self, span: Span, message: impl Into<String>, help: impl Into<String>) -> Reported {
        self.push(span, message.into(), Some(help.into()))
    }

    /// For a message that has its remedy in it.
    pub fn add_plain(&mut self, span: Span, message: impl Into<String>) -> Reported {
        self.push(span, message.into(), None)
    }

    /// For a `word` that is none of the `known` ones, which `plural` names.
    pub fn unknown<'a>(
        &mut self,
        word: At<&str>,
        message: String,
        plural: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Reported {
        if self.overflowed {
            return Reported;
        }
        self.add(word.span, message, suggestion(word.value, plural, &Vec::from_iter(known)))
    }

    fn push(&mut self, span: Span, message: String, help: Option<String>) -> Reported {
        let problem = (span, shortened(message), help.map(shortened));
        // An alias is read once for each use, but its mistakes were made once.
        if !self.overflowed && !self.found.contains(&problem) {
            if self.found.len() < MAX_PROBLEMS {
                self.found.push(problem);
            } else {
                self.overflowed = true;
            }
        }
        Reported
    }

    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.overflowed
    }

    pub fn into_report(mut self, file: &str, text: &str) -> Report {
        self.found.sort_by_key(|(span, ..)| *span);
        if self.overflowed {
            let message = format!("there are more problems than the {MAX_PROBLEMS} that a report holds");
            self.found.push((Span::NOWHERE, message, None));
        }
        let lines: Vec<&str> = text.lines().collect();
        let problems = self.found.into_iter().map(|(span, message, help)| {
            let index = span.line.checked_sub(1);
            Problem {
                file: file.to_owned(),
                line: index.map(|_| span.line),
                column: index.map(|_| span.column + 1),
                message,
                help,
                excerpt: index.and_then(|index| lines.get(index)).map(|line| Excerpt::new(line, span)),
            }
        });
        Report { problems: problems.collect(), subject: "the topology" }
    }
}

fn shortened(mut text: String) -> String {
    if let Some((end, _)) = text.char_indices().nth(MAX_MESSAGE_CHARS) {
        text.replace_range(end.., "...");
    }
    text
}

/// Everything that is wrong with a topology, in the order of the file.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub problems: Vec<Problem>,
    /// What has them.
    #[serde(skip)]
    pub(crate) subject: &'static str,
}

#[derive(Clone, Debug, Serialize)]
pub struct Problem {
    pub file: String,
    /// From 1. A problem with the file as a whole, or with a `--set`, has none.
    pub line: Option<usize>,
    /// From 1, in characters.
    pub column: Option<usize>,
    pub message: String,
    pub help: Option<String>,
    #[serde(skip)]
    excerpt: Option<Excerpt>,
}

/// A line of the file, and the carets that go under it.
#[derive(Clone, Debug)]
struct Excerpt {
    line: String,
    carets: String,
}

impl Excerpt {
    fn new(line: &str, span: Span) -> Self {
        let part = |from: usize, to: usize| {
            printable(&line.chars().take(to).skip(from).collect::<String>().replace('\t', " "))
        };
        let start = span.column.saturating_sub(EXCERPT_REACH_CHARS);
        let end = span.column + EXCERPT_REACH_CHARS;
        let before = format!("{}{}", if start > 0 { "..." } else { "" }, part(start, span.column));
        let marked = part(span.column, end.min(span.column + span.length));
        let more = if line.chars().nth(end).is_some() { "..." } else { "" };
        Self {
            line: format!("{before}{}{more}", part(span.column, end)),
            carets: " ".repeat(before.width()) + &"^".repeat(marked.width().max(1)),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Later lines are indented, so that no one's text can pass for a problem of its own.
        let indented = |text: &str| text.lines().map(printable).collect::<Vec<_>>().join("\n       ");
        let number = self.line.map_or_else(|| " ".to_owned(), |line| line.to_string());
        let margin = " ".repeat(number.len());
        write!(f, "error: {}\n{margin}--> {}", indented(&self.message), printable(&self.file))?;
        if let Some(column) = self.column {
            write!(f, ":{number}:{column}")?;
        }
        if let Some(Excerpt { line, carets }) = &self.excerpt {
            write!(f, "\n{number} | {line}\n{margin} | {carets}")?;
        }
        if let Some(help) = &self.help {
            write!(f, "\n{margin} = help: {}", indented(help))?;
        }
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for problem in &self.problems {
            write!(f, "{problem}\n\n")?;
        }
        match self.problems.len() {
            1 => write!(f, "{} has 1 problem", self.subject),
            count => write!(f, "{} has {count} problems", self.subject),
        }
    }
}

impl std::error::Error for Report {}
