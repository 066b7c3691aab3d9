//! The names and types of a stream's fields.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// The order of the variants is part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Type {
    Bool,
    Int,
    Float,
    Text,
    Bytes,
    /// Microseconds since 1970, in UTC.
    Timestamp,
    Json,
}

impl Type {
    pub const ALL: [Self; 7] =
        [Self::Bool, Self::Int, Self::Float, Self::Text, Self::Bytes, Self::Timestamp, Self::Json];

    pub fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Float => "float",
            Self::Text => "text",
            Self::Bytes => "bytes",
            Self::Timestamp => "timestamp",
            Self::Json => "json",
        }
    }

    /// The bytes that one value takes, for the types where that is fixed.
    #[inline]
    pub fn width(self) -> Option<usize> {
        match self {
            Self::Bool => Some(1),
            Self::Int | Self::Float | Self::Timestamp => Some(8),
            Self::Text | Self::Bytes | Self::Json => None,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a type; the types are bool, int, float, text, bytes, timestamp and json")]
pub struct UnknownType(pub String);

impl FromStr for Type {
    type Err = UnknownType;

    fn from_str(name: &str) -> Result<Self, UnknownType> {
        Self::ALL.into_iter().find(|ty| ty.name() == name).ok_or_else(|| UnknownType(name.to_owned()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub ty: Type,
    pub nullable: bool,
}

impl Field {
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self { name: name.into(), ty, nullable: false }
    }

    pub fn nullable(name: impl Into<String>, ty: Type) -> Self {
        Self { name: name.into(), ty, nullable: true }
    }

    /// Reads a type as topology files spell it: `int`, or `int?` when it may be null.
    pub fn parse(name: impl Into<String>, spelling: &str) -> Result<Self, UnknownType> {
        match spelling.strip_suffix('?') {
            Some(ty) => Ok(Self::nullable(name, ty.parse()?)),
            None => Ok(Self::new(name, spelling.parse()?)),
        }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}{}", self.name, self.ty, if self.nullable { "?" } else { "" })
    }
}

pub const DEFAULT_STREAM: &str = "default";

/// One named output of a component.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stream {
    pub name: String,
    pub fields: Vec<Field>,
    /// Whether each tuple names the task that receives it.
    pub direct: bool,
}

impl Stream {
    pub fn new(name: impl Into<String>, fields: Vec<Field>) -> Self {
        Self { name: name.into(), fields, direct: false }
    }
}
