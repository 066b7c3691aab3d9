//! What a plugin's catalog says.

use std::{collections::HashSet, time::Duration};

use arashi_model::{Description, Features, Field, Kind, LookupSchema, StateSchema, Stream, Type, shorten};

use super::{Checked, Within, at_most, below, require, violation};
use crate::{
    Entry,
    wit::{catalog, types},
};

const MAX_NAME_BYTES: usize = 255;
/// A topology-wide name has a component's name in it too.
const MAX_LOOKUP_NAME_BYTES: usize = 1024;
const MAX_EXPORTS: usize = 1024;
const MAX_FIELDS: usize = 1024;
/// For each of streams, states and lookups.
const MAX_LISTED: usize = 256;

pub fn entries(entries: Vec<catalog::Entry>) -> Checked<Vec<Entry>> {
    names("export", entries.iter().map(|entry| &entry.name), MAX_EXPORTS)?;
    let check = |catalog::Entry { name, kind }| match Kind::ALL.into_iter().find(|known| known.name() == kind) {
        Some(kind) => Ok(Entry { name, kind }),
        None => Err(violation!("export `{name}` is of the kind {}, which this Arashi does not know", quoted(&kind))),
    };
    entries.into_iter().map(check).collect()
}

pub fn description(kind: Kind, described: catalog::Description) -> Checked<Description> {
    let catalog::Description { reads, key, streams, states, lookups, features } = described;
    names("stream", streams.iter().map(|stream| &stream.name), MAX_LISTED)?;
    names("state", states.iter().map(|state| &state.name), MAX_LISTED)?;
    at_most("lookups", lookups.len(), MAX_LISTED)?;
    let reads = reads.map(fields).transpose().within(|| "`reads`".to_owned())?;
    let key = key.map(|key| key_fields(key, reads.as_deref())).transpose().within(|| "`key`".to_owned())?;
    let description = Description {
        kind,
        reads,
        key,
        streams: streams.into_iter().map(stream).collect::<Checked<_>>()?,
        states: states.into_iter().map(state).collect::<Checked<_>>()?,
        lookups: lookups.into_iter().map(lookup).collect::<Checked<_>>()?,
        features: known_features(kind, &features)?,
    };
    suits_its_kind(&description)?;
    Ok(description)
}

fn suits_its_kind(description: &Description) -> Checked {
    let Description { kind, reads, key, streams, states, .. } = description;
    require!(*kind == Kind::Bolt || (states.is_empty() && key.is_none()), "only a bolt can have state or a key");
    match kind {
        Kind::Spout => require!(reads.as_ref().is_none_or(Vec::is_empty), "a spout cannot read fields"),
        Kind::Aggregator => require!(
            matches!(streams[..], [Stream { direct: false, .. }]),
            "an aggregator must have one stream, which is not direct"
        ),
        Kind::Sink => require!(streams.is_empty(), "a sink cannot have streams"),
        Kind::Bolt => {}
    }
    Ok(())
}

fn known_features(kind: Kind, names: &[String]) -> Checked<Features> {
    let mut features = Features::default();
    for name in names {
        let (feature, owner) = match name.as_str() {
            "holds" => (&mut features.holds, Kind::Bolt),
            "timers" => (&mut features.timers, Kind::Bolt),
            "windows" => (&mut features.windows, Kind::Bolt),
            "tick-keys" => (&mut features.tick_keys, Kind::Bolt),
            "finish-keys" => (&mut features.finish_keys, Kind::Bolt),
            "hears-acks" => (&mut features.hears_acks, Kind::Spout),
            "cannot-rewind" => (&mut features.cannot_rewind, Kind::Spout),
            "combines" => (&mut features.combines, Kind::Aggregator),
            "many-rows" => (&mut features.many_rows, Kind::Aggregator),
            _ => return Err(violation!("it needs the feature {}, which this Arashi does not know", quoted(name))),
        };
        require!(kind == owner, "the feature `{name}` is only for {}s", owner.name());
        *feature = true;
    }
    Ok(features)
}

fn key_fields(key: Vec<u32>, reads: Option<&[Field]>) -> Checked<Vec<usize>> {
    below("field", &key, reads.map_or(0, <[Field]>::len))?;
    let mut seen = HashSet::new();
    require!(key.iter().all(|field| seen.insert(field)), "it has a field twice");
    Ok(key.iter().map(|&field| field as usize).collect())
}

fn stream(stream: catalog::StreamSchema) -> Checked<Stream> {
    let fields = fields(stream.fields).within(|| format!("stream `{}`", stream.name))?;
    Ok(Stream { name: stream.name, fields, direct: stream.direct })
}

fn state(state: catalog::StateSchema) -> Checked<StateSchema> {
    let check = || {
        require!(!state.name.contains('/'), "its name cannot have a `/`");
        require!(state.expiry_ms != Some(0), "it cannot expire after no time at all");
        Ok(StateSchema {
            name: state.name.clone(),
            ty: ty(&state.type_)?,
            sub_key: state.sub_key.as_deref().map(ty).transpose()?,
            version: state.version,
            expiry: state.expiry_ms.map(Duration::from_millis),
        })
    };
    check().within(|| format!("state `{}`", state.name))
}

fn lookup(lookup: catalog::LookupSchema) -> Checked<LookupSchema> {
    name("lookup", &lookup.state, MAX_LOOKUP_NAME_BYTES)?;
    let check = || {
        at_most("key fields", lookup.key.len(), MAX_FIELDS)?;
        let key = lookup.key.iter().map(|name| ty(name)).collect::<Checked<_>>()?;
        Ok(LookupSchema { state: lookup.state.clone(), key, ty: ty(&lookup.type_)? })
    };
    check().within(|| format!("the lookup of `{}`", lookup.state))
}

fn fields(fields: Vec<types::Field>) -> Checked<Vec<Field>> {
    names("field", fields.iter().map(|field| &field.name), MAX_FIELDS)?;
    let check = |types::Field { name, type_, nullable }| {
        Ok(Field { ty: ty(&type_).within(|| format!("field `{name}`"))?, name, nullable })
    };
    fields.into_iter().map(check).collect()
}

fn ty(name: &str) -> Checked<Type> {
    name.parse().map_err(|_| violation!("it has the type {}, which this Arashi does not know", quoted(name)))
}

fn names<'a>(thing: &str, mut names: impl ExactSizeIterator<Item = &'a String>, limit: usize) -> Checked {
    at_most(&format!("{thing}s"), names.len(), limit)?;
    let mut seen = HashSet::new();
    names.try_for_each(|text| {
        name(thing, text, MAX_NAME_BYTES)?;
        require!(seen.insert(text), "it has the {thing} `{text}` twice");
        Ok(())
    })
}

fn name(thing: &str, name: &str, max_bytes: usize) -> Checked {
    require!(
        (1..=max_bytes).contains(&name.len()) && !name.contains(char::is_control),
        "the {thing} name {} must have 1 to {max_bytes} bytes and no control characters",
        quoted(name)
    );
    Ok(())
}

/// Shows text that has not been checked.
fn quoted(text: &str) -> String {
    format!("`{}`", shorten(text.chars().take(65).flat_map(char::escape_debug).collect(), 64))
}
