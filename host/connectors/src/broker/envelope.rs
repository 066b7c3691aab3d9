//! Which fields of a row go to which part of a sink's message.

use arashi_model::{Field, Type};
use serde_json::Value;

use crate::{
    Config,
    config::text,
    format::{OutputFormat, RowEncoder},
};

const MAX_HEADERS: usize = 64;

#[derive(Clone)]
pub struct Envelope {
    format: OutputFormat,
    value: Option<Vec<String>>,
    /// The config key that names it, and the field.
    key: Option<(&'static str, String)>,
    timestamp: Option<String>,
    /// Each header's name and field. With no name, the field is an object of headers.
    headers: Vec<(Option<String>, String)>,
}

/// An envelope for one input, with its fields as column numbers.
pub struct Layout {
    pub value: RowEncoder,
    pub key: Option<usize>,
    pub timestamp: Option<usize>,
    pub headers: Vec<(Option<String>, usize)>,
}

impl Envelope {
    /// `key` is the config key that names the field which routes a message.
    pub fn configure(config: &mut Config<'_>, key: &'static str) -> Self {
        Self {
            format: OutputFormat::configure(config),
            value: config.texts("value"),
            key: config.text(key).map(|field| (key, field)),
            timestamp: None,
            headers: read_headers(config),
        }
    }

    pub fn with_timestamp(self, config: &mut Config<'_>) -> Self {
        Self { timestamp: config.text("timestamp"), ..self }
    }

    pub fn header_names(&self) -> impl Iterator<Item = &str> {
        self.headers.iter().filter_map(|(name, _)| name.as_deref())
    }

    pub fn check(&self, fields: &[Field]) -> Result<(), String> {
        self.lay_out(fields).map(drop)
    }

    pub(super) fn lay_out(&self, fields: &[Field]) -> Result<Layout, String> {
        let find = |key: &str, name: &str, ty: Option<Type>| {
            let names = || fields.iter().map(|field| format!("`{}`", field.name)).collect::<Vec<_>>().join(", ");
            let index = fields.iter().position(|field| field.name == name);
            let index = index.ok_or_else(|| format!("`{key}` names `{name}`, but its input has only {}", names()))?;
            match ty.filter(|&ty| ty != fields[index].ty) {
                Some(ty) => Err(format!("`{key}` must name a field of the type {ty}, not `{}`", fields[index])),
                None => Ok(index),
            }
        };
        let key = self.key.as_ref().map(|(key, name)| find(key, name, None)).transpose()?;
        let timestamp = self.timestamp.as_ref().map(|it| find("timestamp", it, Some(Type::Timestamp))).transpose()?;
        let headers = self.headers.iter().map(|(name, field)| {
            find("headers", field, name.is_none().then_some(Type::Json)).map(|column| (name.clone(), column))
        });
        let headers = headers.collect::<Result<Vec<_>, _>>()?;
        let value = self.value.iter().flatten().map(|name| find("value", name, None)).collect::<Result<Vec<_>, _>>()?;
        let goes_elsewhere =
            |column| [key, timestamp].contains(&Some(column)) || headers.iter().any(|it| it.1 == column);
        // These formats have room for one field.
        let is_bare = matches!(self.format.name(), "lines" | "bytes");
        let is_left_out = |column: &usize| match self.value {
            Some(_) => !value.contains(column),
            None => is_bare && fields.len() > 1 && goes_elsewhere(*column),
        };
        let left_out: Vec<_> = (0..fields.len()).filter(is_left_out).map(|it| fields[it].name.as_str()).collect();
        Ok(Layout { value: RowEncoder::new(self.format, fields, &left_out)?, key, timestamp, headers })
    }
}

fn read_headers(config: &mut Config<'_>) -> Vec<(Option<String>, String)> {
    let headers = match config.get("headers") {
        None => Some(Vec::new()),
        Some(Value::Object(named)) => named.iter().map(|(name, it)| Some((Some(name.clone()), text(it)?))).collect(),
        Some(field) => text(field).map(|field| vec![(None, field)]),
    };
    headers.filter(|headers| headers.len() <= MAX_HEADERS).unwrap_or_else(|| {
        let message = format!(
            "`headers` must map up to {MAX_HEADERS} headers to fields, such as `{{ trace-id: trace }}`, \
             or name one `json` field"
        );
        config.problem(&["headers"], message);
        Vec::new()
    })
}
