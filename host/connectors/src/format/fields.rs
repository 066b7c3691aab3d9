//! The fields that a config declares: each one's type, where it is found and how its times are written.

use arashi_model::{Column, Field, Type, shorten};
use serde_json::Value;

use super::{json, time::TimeRule};
use crate::config::{self, Config};

const MAX_FIELDS: usize = 1024;
const MAX_STEPS: usize = 32;
/// Each field has its own copy, so this bounds how much a record can grow.
const MAX_READERS: usize = 8;

pub struct Declared {
    pub field: Field,
    from: From,
    pub(super) time: TimeRule,
}

enum From {
    /// Dots part its steps.
    Path(String),
    Steps(Vec<String>),
}

impl Declared {
    pub fn configure(config: &mut Config<'_>) -> Option<Vec<Self>> {
        const EXAMPLE: &str = "{ id: int, name: text }";
        let time = TimeRule::configure(config, &TimeRule::default());
        let declared = config.require("fields", EXAMPLE)?.as_object();
        let Some(declared) = declared.filter(|declared| (1..=MAX_FIELDS).contains(&declared.len())) else {
            let message = format!("`fields` must map 1 to {MAX_FIELDS} names to types, such as `{EXAMPLE}`");
            config.problem(&["fields"], message);
            return None;
        };
        let fields: Vec<_> = declared.iter().filter_map(|(name, it)| Self::read(config, name, it, &time)).collect();
        if let Some(source) = overread(&fields).map(Self::source) {
            config.problem(&["fields"], format!("more than {MAX_READERS} fields read `{source}`; copy it in a bolt"));
        }
        (fields.len() == declared.len()).then_some(fields)
    }

    /// A field that is found by its own name, with times in RFC 3339.
    pub fn plain(field: Field) -> Self {
        Self { from: From::Steps(vec![field.name.clone()]), field, time: TimeRule::default() }
    }

    fn read<'a>(config: &mut Config<'a>, name: &str, declared: &'a Value, time: &TimeRule) -> Option<Self> {
        let at = ["fields", name];
        let read = match declared.is_object() {
            false => Self { time: time.clone(), ..Self::plain(field(config, &at, name, declared)?) },
            true => config.within(&at, declared, |config| {
                let (ty, from, time) =
                    (config.require("type", "text"), from(config), TimeRule::configure(config, time));
                let plain = Self::plain(field(config, &["type"], name, ty?)?);
                Some(Self { field: plain.field, from: from.unwrap_or(plain.from), time })
            })?,
        };
        if read.field.ty == Type::Timestamp && read.time.lacks_zone() {
            let message = "its `time-pattern` has no offset, `%z`; add `time-zone`, such as `UTC` or `Asia/Tokyo`";
            config.problem(&at, message);
        }
        Some(read)
    }

    /// The keys and indices that lead to it in JSON.
    pub(super) fn steps(&self) -> Vec<&str> {
        match &self.from {
            From::Path(path) => path.split('.').collect(),
            From::Steps(steps) => steps.iter().map(String::as_str).collect(),
        }
    }

    /// Its column's name in CSV.
    pub(super) fn source(&self) -> String {
        self.steps().join(".")
    }

    /// Adds one valid JSON text, or a missing value, to its column.
    pub fn push_json(&self, column: &mut Column, json: Option<&str>) -> Result<(), String> {
        json::push_value(column, self, json, json.is_some_and(|json| json.contains('\\')))
    }

    #[cold]
    pub(super) fn is_not(&self, shown: &str, flaw: &str) -> String {
        format!("{} is {}, which {flaw}", self.title(), shorten(shown.to_owned(), 60))
    }

    /// `state` is how it is absent, such as "null".
    #[cold]
    pub(super) fn is_absent(&self, state: &str) -> String {
        format!("{} is {state}; to allow that, declare it as `{}?`", self.title(), self.field.ty)
    }

    pub(super) fn title(&self) -> String {
        match self.source() {
            source if source == self.field.name => format!("field `{source}`"),
            source => format!("field `{}` (from `{source}`)", self.field.name),
        }
    }
}

/// Makes `Order ID`, `order-id` and `order_id` the same.
pub(super) fn fold(name: &str) -> String {
    let is_spacing = |letter: &char| letter.is_whitespace() || matches!(letter, '_' | '-' | '\u{FEFF}' | '\u{200B}');
    name.chars().filter(|letter| !is_spacing(letter)).flat_map(char::to_lowercase).collect()
}

/// A field whose value too many read, by itself or as a part of theirs.
fn overread(fields: &[Declared]) -> Option<&Declared> {
    let step = |step: &str| step.parse::<usize>().map_or_else(|_| fold(step), |index| index.to_string());
    let paths: Vec<Vec<_>> = fields.iter().map(|field| field.source().split('.').map(step).collect()).collect();
    let readers = |path: &[String]| paths.iter().filter(|outer| path.starts_with(outer)).count();
    fields.iter().zip(&paths).find_map(|(field, path)| (readers(path) > MAX_READERS).then_some(field))
}

fn from(config: &mut Config<'_>) -> Option<From> {
    let (is_list, steps) = (config.get("from")?.is_array(), config.texts("from")?);
    let (count, from) = match &steps[..] {
        [path] if !is_list => (path.split('.').count(), From::Path(path.clone())),
        _ => (steps.len(), From::Steps(steps)),
    };
    if !(1..=MAX_STEPS).contains(&count) {
        config.problem(&["from"], format!("`from` must have 1 to {MAX_STEPS} steps, as in `user.name`"));
        return None;
    }
    if matches!(&from, From::Path(path) if path.starts_with("$.") || path.contains("[0]")) {
        config.problem(&["from"], "`from` is keys and indices with dots between, as in `items.0.name`");
    }
    Some(from)
}

fn field(config: &mut Config<'_>, at: &[&str], name: &str, ty: &Value) -> Option<Field> {
    let unknown = match Field::parse(name, &config::text(ty).unwrap_or_else(|| ty.to_string())) {
        Ok(field) => return Some(field),
        Err(unknown) => unknown,
    };
    let meant = match unknown.0.to_lowercase().as_str() {
        "string" | "str" => Some("text"),
        "integer" | "long" | "i64" => Some("int"),
        "double" | "number" | "f64" => Some("float"),
        "time" | "date" | "datetime" => Some("timestamp"),
        other => config::nearest(other, &Type::ALL.map(Type::name)),
    };
    let hint = meant.map(|ty| format!("; did you mean `{ty}`?")).unwrap_or_default();
    config.problem(at, format!("{unknown}{hint}"));
    None
}
