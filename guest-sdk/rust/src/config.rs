//! A component's `config`, from JSON to the author's type.

use serde::{
    Deserializer,
    de::{self, DeserializeOwned, Visitor},
};
use serde_ignored::Path;

use crate::{Error, Result};

/// The config of an export that asks for none.
#[derive(serde::Deserialize)]
pub struct NoConfig {}

pub fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    let value: serde_json::Value = serde_json::from_str(json).map_err(Error::fatal)?;
    let mut unknown = None;
    let mut note = |path: Path<'_>| {
        unknown.get_or_insert_with(|| unknown_key::<T>(&path));
    };
    let parsed = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(value, &mut note));
    // A misspelt key is also a missing one, and its spelling is the more useful news.
    if let Some(error) = unknown {
        return Err(error);
    }
    parsed.map_err(|error| match error.path().iter().next() {
        Some(_) => Error::fatal(format_args!("key `{}`: {}", error.path(), error.inner())),
        None => Error::fatal(error.inner()),
    })
}

fn unknown_key<T: DeserializeOwned>(path: &Path<'_>) -> Error {
    let key = spell(path);
    let is_outermost = matches!(path, Path::Map { parent: Path::Root, .. });
    Error::fatal(match keys_of::<T>().filter(|_| is_outermost) {
        Some([]) => format!("unknown key `{key}`; this export takes no config"),
        Some(keys) => format!("unknown key `{key}`; the keys are `{}`", keys.join("`, `")),
        None => format!("unknown key `{key}`"),
    })
}

/// As the other errors spell a path: `rules[0].word`.
fn spell(path: &Path<'_>) -> String {
    match path {
        Path::Root => String::new(),
        Path::Map { parent: Path::Root, key } => key.clone(),
        Path::Map { parent, key } => format!("{}.{key}", spell(parent)),
        Path::Seq { parent, index } => format!("{}[{index}]", spell(parent)),
        Path::Some { parent } | Path::NewtypeStruct { parent } | Path::NewtypeVariant { parent } => spell(parent),
    }
}

/// The keys of a struct, which it tells any deserializer that it is given.
fn keys_of<T: DeserializeOwned>() -> Option<&'static [&'static str]> {
    let mut keys = None;
    T::deserialize(KeySpy(&mut keys)).ok();
    keys
}

struct KeySpy<'a>(&'a mut Option<&'static [&'static str]>);

impl<'de> Deserializer<'de> for KeySpy<'_> {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("there is no value"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        *self.0 = Some(keys);
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
