//! `${name}` in a value. It is filled after parsing, so it can never change the file's structure.
//! A `${secret:name}` is only marked here, so that a parsed document holds no secret.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::{
    reader::{MAX_NAME_BYTES, fits_a_name},
    tree::{MAX_EXPANDED_BYTES, Scalar, Typing},
};
use crate::{
    report::{Checked, Problems, Reported, Span, all},
    wording::nearest,
};

const ESCAPE_HELP: &str = "write `${name}` or `${name:-default}`, or `$${` for a literal `${`";

pub struct Placeholders<'a> {
    sets: IndexMap<&'a str, &'a str>,
    seen: HashSet<String>,
    /// Each name with no value, at its first use.
    missing: IndexMap<String, Span>,
}

impl<'a> Placeholders<'a> {
    pub fn new(sets: &'a [(String, String)]) -> Self {
        let sets = sets.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        Self { sets, seen: HashSet::new(), missing: IndexMap::new() }
    }

    pub fn fill(&mut self, written: &str, plain: bool, span: Span, problems: &mut Problems) -> Checked<Scalar> {
        let typing = if plain { Typing::Plain } else { Typing::Text };
        let mut scalar = Scalar { text: String::new(), typing, begins_with_set: false, secrets: Vec::new() };
        let mut outcomes = Vec::new();
        let mut rest = written;
        // Past the limit the caller refuses the file, so there is no need to go on.
        while let Some((before, after)) = rest.split_once("${").filter(|_| scalar.text.len() <= MAX_EXPANDED_BYTES) {
            if let Some(before) = before.strip_suffix('$') {
                scalar.text.extend([before, "${"]);
                rest = after;
                continue;
            }
            let Some((inside, after)) = after.split_once('}') else {
                return Err(problems.add(span, "this `${` is never closed", ESCAPE_HELP));
            };
            let is_first = before.is_empty() && rest.len() == written.len();
            scalar.typing =
                if is_first && after.is_empty() { Typing::Filled { is_quoted: !plain } } else { Typing::Text };
            scalar.text.push_str(before);
            outcomes.push(match inside.strip_prefix("secret:") {
                Some(name) => mark_secret(&mut scalar, name, span, problems),
                None => self.value(inside, span, problems).map(|(value, is_set)| {
                    scalar.text.push_str(value);
                    scalar.begins_with_set |= is_first && is_set;
                }),
            });
            rest = after;
        }
        scalar.text.push_str(rest);
        all(outcomes).map(|_| scalar)
    }

    /// What `${inside}` stands for, and whether a `--set` gave it.
    fn value<'v>(&mut self, inside: &'v str, span: Span, problems: &mut Problems) -> Checked<(&'v str, bool)>
    where
        'a: 'v,
    {
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        if !is_name {
            return Err(problems.add(span, format!("`${{{inside}}}` is not a placeholder"), ESCAPE_HELP));
        }
        self.seen.insert(name.to_owned());
        match (self.sets.get(name), default) {
            (_, Some(default)) if default.contains("${") => {
                Err(problems.add(span, "a default cannot hold another placeholder", ESCAPE_HELP))
            }
            (Some(value), _) => Ok((value, true)),
            (None, Some(default)) => Ok((default, false)),
            (None, None) => {
                self.missing.entry(name.to_owned()).or_insert(span);
                Err(Reported)
            }
        }
    }

    /// Reports placeholders with no value and values with no placeholder. A misspelt `--set`
    /// makes one of each, and is reported once.
    pub fn finish(self, problems: &mut Problems) {
        let mut unused: Vec<&str> = self.sets.keys().copied().filter(|name| !self.seen.contains(*name)).collect();
        for (name, span) in &self.missing {
            if problems.is_full() {
                return;
            }
            let help = match nearest(name, &unused) {
                Some(misspelt) => {
                    unused.retain(|name| *name != misspelt);
                    format!("nothing uses `--set {misspelt}`: did you mean `--set {name}`?")
                }
                None => format!("pass `--set {name}=VALUE`, or give a default: `${{{name}:-VALUE}}`"),
            };
            problems.add(*span, format!("`${{{name}}}` has no value"), help);
        }
        let mut seen: Vec<&str> = self.seen.iter().map(String::as_str).collect();
        seen.sort_unstable();
        for name in unused {
            let message = format!("`--set {name}` fills no placeholder");
            problems.unknown(Span::NOWHERE.of(name), message, "the placeholders", seen.iter().copied());
        }
    }
}

fn mark_secret(scalar: &mut Scalar, name: &str, span: Span, problems: &mut Problems) -> Checked<()> {
    if !(1..=MAX_NAME_BYTES).contains(&name.len()) || !name.chars().all(fits_a_name) {
        let help = format!("use up to {MAX_NAME_BYTES} of A-Z, a-z, 0-9, `-` and `_`; a secret has no default");
        return Err(problems.add(span, format!("`{name}` cannot be the name of a secret"), help));
    }
    let start = scalar.text.len();
    scalar.text.push_str(&secret_placeholder(name));
    scalar.secrets.push(start..scalar.text.len());
    // A password of digits is no number.
    scalar.typing = Typing::Text;
    Ok(())
}

pub fn secret_placeholder(name: &str) -> String {
    format!("${{secret:{name}}}")
}

pub fn secret_name(placeholder: &str) -> &str {
    placeholder.trim_start_matches("${secret:").trim_end_matches('}')
}
