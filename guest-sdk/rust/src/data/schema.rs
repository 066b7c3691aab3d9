//! The names and types of fields.

use std::{borrow::Cow, fmt};

use crate::{Error, FieldValue, Result, wit::types};

/// The type of a field, as topologies name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Type {
    /// `bool`.
    Bool,
    /// `i64`.
    Int,
    /// `f64`.
    Float,
    /// `&str` or `String`.
    Text,
    /// `&[u8]` or `Vec<u8>`.
    Bytes,
    /// [`Timestamp`](crate::Timestamp).
    Timestamp,
    /// [`Json`](crate::Json).
    Json,
    /// A type that is newer than this SDK. Its values cannot be read.
    Unknown,
}

impl Type {
    const KNOWN: [Self; 7] = [Self::Bool, Self::Int, Self::Float, Self::Text, Self::Bytes, Self::Timestamp, Self::Json];

    /// Such as `int` or `text`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Float => "float",
            Self::Text => "text",
            Self::Bytes => "bytes",
            Self::Timestamp => "timestamp",
            Self::Json => "json",
            Self::Unknown => "unknown",
        }
    }

    pub(crate) fn named(name: &str) -> Self {
        Self::KNOWN.into_iter().find(|ty| ty.name() == name).unwrap_or(Self::Unknown)
    }

    /// The bytes that each value takes, if all take the same.
    pub(crate) fn width(self) -> Option<usize> {
        match self {
            Self::Bool => Some(1),
            Self::Int | Self::Float | Self::Timestamp => Some(8),
            Self::Text | Self::Bytes | Self::Json | Self::Unknown => None,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

/// One field of a stream.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    name: Cow<'static, str>,
    ty: Type,
    nullable: bool,
}

/// The field that holds values of `V`.
pub const fn field<'a, V: FieldValue<'a>>(name: &'static str) -> Field {
    Field { name: Cow::Borrowed(name), ty: V::TYPE, nullable: V::NULLABLE }
}

impl Field {
    /// Its name in the topology.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of its values.
    pub fn ty(&self) -> Type {
        self.ty
    }

    /// Whether a tuple may have no value for it.
    pub fn is_nullable(&self) -> bool {
        self.nullable
    }

    /// Checks that this field of the host's can be read as `wanted`.
    #[inline]
    pub(crate) fn check_readable_as(&self, wanted: &Self) -> Result {
        if self.ty == wanted.ty && (wanted.nullable || !self.nullable) { Ok(()) } else { Err(self.mismatch(wanted)) }
    }

    #[cold]
    fn mismatch(&self, wanted: &Self) -> Error {
        let Self { name, ty, .. } = self;
        if *ty == wanted.ty {
            Error::fatal(format_args!("the field `{name}` may be null, so the plugin must read it as an `Option`"))
        } else {
            Error::fatal(format_args!("the field `{name}` is {ty}, but the plugin reads it as {}", wanted.ty))
        }
    }

    /// Finds the field called `name`, which is to be read as `wanted`.
    pub(crate) fn find(fields: &[Self], name: &str, wanted: &Self) -> Result<usize> {
        match fields.iter().position(|field| field.name == name) {
            Some(index) => fields[index].check_readable_as(wanted).map(|()| index),
            None => Err(Error::fatal(format_args!("the plugin reads `{name}`, but gets {}", Self::list(fields)))),
        }
    }

    pub(crate) fn list(fields: &[Self]) -> String {
        let fields: Vec<_> = fields.iter().map(|field| format!("{}: {}", field.name, field.ty)).collect();
        format!("({})", fields.join(", "))
    }

    pub(crate) fn from_wit(fields: Vec<types::Field>) -> Vec<Self> {
        let convert =
            |types::Field { name, type_, nullable }| Self { name: name.into(), ty: Type::named(&type_), nullable };
        fields.into_iter().map(convert).collect()
    }

    pub(crate) fn to_wit(fields: &[Self]) -> Vec<types::Field> {
        let convert = |Self { name, ty, nullable }: &Self| types::Field {
            name: name.to_string(),
            type_: ty.to_string(),
            nullable: *nullable,
        };
        fields.iter().map(convert).collect()
    }
}
