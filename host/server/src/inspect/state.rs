//! A topology's state, read page by page from one commit.

use std::sync::Arc;

use arashi_model::{
    Column, Committed, Store, Type, Value, json,
    key::decode,
    shorten,
    step::{known_as, own_version},
};
use arashi_state::{KvStore, StoredState};

use super::{Feed, Subject, key};
use crate::{
    ApiError,
    api::{StateInfo, StateList, StateRow},
};

const PAGE_ROWS: u64 = 512;
const MAX_NAMES_SHOWN: usize = 20;

/// Which rows of a state are wanted.
pub enum Selection {
    /// Up to this many.
    All(u64),
    /// Those under a key as it was typed, which for a map may end in a sub-key.
    Under(Vec<String>),
}

/// The rows of one state. All of its methods but `send` block.
pub struct Rows {
    subject: Subject,
    committed: Arc<dyn Committed>,
    state: StoredState,
    /// What is still to be read.
    rest: Option<Rest>,
    page: Vec<StateRow>,
}

enum Rest {
    Scan { cursor: Option<Vec<u8>>, left: u64 },
    Value { key: Vec<u8> },
    Entries { key: Vec<u8>, after: Option<Vec<u8>> },
    Entry { key: Vec<u8>, sub_key: Vec<u8> },
}

/// It blocks.
pub fn list(store: &KvStore) -> Result<StateList, ApiError> {
    let described = |state: StoredState| StateInfo {
        name: state.name,
        key: state.key.iter().map(Type::to_string).collect(),
        sub_key: state.sub_key.as_ref().map(Type::to_string),
        value: state.ty.to_string(),
        version: own_version(state.version).unwrap_or(1),
        empty: state.is_empty,
    };
    let is_readable = |state: &StoredState| known_as(&state.name) == state.name;
    let states = store.contents()?.states.into_iter().filter(is_readable).map(described).collect();
    Ok(StateList { states, stored_bytes: store.stored_bytes() })
}

impl Rows {
    /// Reads the first page, so that a refusal comes before any of the answer.
    pub fn open(subject: Subject, store: &KvStore, name: &str, selection: Selection) -> Result<Self, ApiError> {
        let state = find(store.contents()?.states, name)?;
        let rest = match &selection {
            Selection::All(limit) => (*limit > 0).then_some(Rest::Scan { cursor: None, left: *limit }),
            Selection::Under(typed) => Some(under(&state, typed)?),
        };
        let rows = Self { subject, committed: store.committed()?, state, rest, page: Vec::new() }.turn_page()?;
        match selection {
            Selection::Under(typed) if rows.page.is_empty() => {
                let typed = shorten(typed.join(", "), 200);
                Err(ApiError::not_found(format!("the state `{name}` has nothing under the key ({typed})")))
            }
            _ => Ok(rows),
        }
    }

    pub async fn send(mut self, feed: &Feed) -> Result<(), ApiError> {
        let subject = self.subject.clone();
        loop {
            feed.send_lines(std::mem::take(&mut self.page)).await?;
            if self.rest.is_none() {
                return Ok(());
            }
            self = subject.read(move || self.turn_page()).await?;
        }
    }

    fn turn_page(mut self) -> Result<Self, ApiError> {
        let (committed, name) = (self.committed.clone(), self.state.name.clone());
        match self.rest.take() {
            None => {}
            Some(Rest::Scan { cursor, left }) => {
                let page = committed.scan(&name, cursor.as_deref(), left.min(PAGE_ROWS) as usize)?;
                for row in 0..page.values.len() {
                    let sub_key = page.sub_keys.as_ref().map(|sub_keys| sub_keys.raw(row));
                    self.push(page.keys.raw(row), sub_key, page.values.value(row));
                }
                let left = left.saturating_sub(page.values.len() as u64);
                self.rest = (left > 0 && page.cursor.is_some()).then_some(Rest::Scan { cursor: page.cursor, left });
            }
            Some(Rest::Value { key }) => {
                let values = committed.get(&name, &one_key(&key))?;
                if !values.is_null(0) {
                    self.push(&key, None, values.value(0));
                }
            }
            Some(Rest::Entries { key, after }) => {
                let page = committed.entries(&name, &key, after.as_deref(), PAGE_ROWS as usize)?;
                for row in 0..page.values.len() {
                    self.push(&key, Some(page.sub_keys.raw(row)), page.values.value(row));
                }
                let after = page.more.then(|| page.sub_keys.raw(page.values.len() - 1).to_vec());
                self.rest = after.is_some().then_some(Rest::Entries { key, after });
            }
            Some(Rest::Entry { key, sub_key }) => {
                let page = committed.entries(&name, &key, just_before(&sub_key).as_deref(), 1)?;
                if !page.values.is_empty() && page.sub_keys.raw(0) == sub_key {
                    self.push(&key, Some(&sub_key), page.values.value(0));
                }
            }
        }
        Ok(self)
    }

    fn push(&mut self, key: &[u8], sub_key: Option<&[u8]>, value: Value<'_>) {
        let shown = |value: Value<'_>| {
            let mut written = Vec::new();
            json::write_value(&mut written, value);
            self.subject.redact_json(&String::from_utf8_lossy(&written))
        };
        let fields = |key: &[u8], types: &[Type]| -> Vec<_> {
            decode(&one_key(key), types).columns.iter().map(|field| shown(field.value(0))).collect()
        };
        let sub_key = sub_key.and_then(|sub_key| fields(sub_key, self.state.sub_key.as_slice()).pop());
        let row = StateRow { key: fields(key, &self.state.key), sub_key, value: shown(value) };
        self.page.push(row);
    }
}

fn find(mut states: Vec<StoredState>, name: &str) -> Result<StoredState, ApiError> {
    if let Some(at) = states.iter().position(|state| state.name == name) {
        return Ok(states.swap_remove(at));
    }
    let names: Vec<_> = states.iter().take(MAX_NAMES_SHOWN).map(|state| format!("`{}`", state.name)).collect();
    let choice =
        if names.is_empty() { "it has stored none".to_owned() } else { format!("it has {}", names.join(", ")) };
    Err(ApiError::not_found(format!("the topology has no state `{}`; {choice}", shorten(name.to_owned(), 200))))
}

fn under(state: &StoredState, typed: &[String]) -> Result<Rest, ApiError> {
    let refusal = |flaw: String| {
        let key: Vec<_> = state.key.iter().map(|ty| ty.name()).collect();
        let sub_key = state.sub_key.map(|ty| format!(", then perhaps a sub-key ({ty})")).unwrap_or_default();
        ApiError::bad_request(format!("{flaw}; the state `{}` takes the key ({}){sub_key}", state.name, key.join(", ")))
    };
    let miscounted = || refusal(format!("the key that was given has {} fields", typed.len()));
    let (key, more) = typed.split_at_checked(state.key.len()).ok_or_else(miscounted)?;
    let key = key::encode(key, &state.key).map_err(refusal)?;
    match (state.sub_key, more) {
        (None, []) => Ok(Rest::Value { key }),
        (Some(_), []) => Ok(Rest::Entries { key, after: None }),
        (Some(ty), [_]) => Ok(Rest::Entry { key, sub_key: key::encode(more, &[ty]).map_err(refusal)? }),
        _ => Err(miscounted()),
    }
}

/// Bytes that sort below this sub-key, and at or above every lesser one that can be stored.
fn just_before(sub_key: &[u8]) -> Option<Vec<u8>> {
    let (&last, start) = sub_key.split_last()?;
    let mut before = start.to_vec();
    if last > 0 {
        before.push(last - 1);
        before.resize(before.len().max(arashi_model::key::MAX_KEY_BYTES), u8::MAX);
    }
    Some(before)
}

fn one_key(key: &[u8]) -> Column {
    Column::from_values(Type::Bytes, [Value::Bytes(key)])
}
