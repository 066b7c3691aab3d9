//! A tenant's secrets, and keeping them out of what is logged or returned.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
};

use serde::{Deserialize, Serialize};

use super::{Tenant, check_name};
use crate::{ApiError, api::SecretInfo, timestamp};

const MAX_SECRETS: usize = 128;
const MAX_SECRET_BYTES: usize = 16 << 10;
const MASK: &str = "[secret]";
/// Less of a secret than this, before the mark of a text that was cut, is taken for chance.
const MIN_PART_BYTES: usize = 4;

pub(super) type Secrets = BTreeMap<String, StoredSecret>;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct StoredSecret {
    value: String,
    updated: String,
}

/// Values that were replaced or removed. A topology keeps the ones that it started with.
pub(super) type Retired = VecDeque<String>;

impl Tenant {
    pub fn secrets(&self) -> BTreeMap<String, String> {
        self.secrets.get().iter().map(|(name, secret)| (name.clone(), secret.value.clone())).collect()
    }

    pub fn list_secrets(&self) -> Vec<SecretInfo> {
        let secrets = self.secrets.get();
        secrets.iter().map(|(name, it)| SecretInfo { name: name.clone(), updated: it.updated.clone() }).collect()
    }

    pub async fn set_secret(&self, name: &str, value: String) -> Result<(), ApiError> {
        check_name("secret", name)?;
        if value.is_empty() {
            return Err(ApiError::bad_request("a secret cannot be empty"));
        }
        if value.len() > MAX_SECRET_BYTES {
            return Err(ApiError::too_large(format!("a secret can have {} KiB", MAX_SECRET_BYTES >> 10)));
        }
        let set = |secrets: &mut Secrets| {
            match secrets.insert(name.to_owned(), StoredSecret { value, updated: timestamp::now() }) {
                Some(old) => self.retire(old.value),
                None if secrets.len() <= MAX_SECRETS => {}
                None => return Err(ApiError::conflict(format!("a tenant can have {MAX_SECRETS} secrets; remove one"))),
            }
            Ok(())
        };
        self.secrets.change(set).await
    }

    pub async fn remove_secret(&self, name: &str) -> Result<(), ApiError> {
        check_name("secret", name)?;
        let unknown = || ApiError::not_found(format!("there is no secret `{name}`"));
        self.secrets.change(|secrets| secrets.remove(name).map(|old| self.retire(old.value)).ok_or_else(unknown)).await
    }

    /// The text with the values of the tenant's secrets masked.
    pub fn redact(&self, text: &str) -> String {
        let (secrets, retired) = (self.secrets.get(), self.retired.read());
        redact(text, secrets.values().map(|secret| &secret.value).chain(retired.iter()))
    }

    fn retire(&self, value: String) {
        let mut retired = self.retired.write();
        retired.retain(|old| *old != value);
        if retired.len() == MAX_SECRETS {
            retired.pop_front();
        }
        retired.push_back(value);
    }
}

fn redact<'a>(text: &str, values: impl IntoIterator<Item = &'a String>) -> String {
    let mut hidden = Vec::new();
    for value in values {
        // A message may quote a value without the line break that its file ended in.
        let value = Some(value.trim()).filter(|value| !value.is_empty()).unwrap_or(value);
        hidden.extend(cut_short(text, value));
        if value.len() <= text.len() {
            for spelling in spellings(value) {
                hidden.extend(text.match_indices(&spelling).map(|(at, found)| at..at + found.len()));
            }
        }
    }
    // All are found before any is masked, so that of two that overlap no part is left.
    hidden.sort_unstable_by_key(|range| range.start);
    let (mut shown, mut end) = (String::with_capacity(text.len()), 0);
    for range in hidden {
        if range.start > end || end == 0 {
            shown.extend([&text[end..range.start], MASK]);
        }
        end = end.max(range.end);
    }
    shown + &text[end..]
}

/// As it is, and as JSON and Rust's `{:?}` quote it.
fn spellings(value: &str) -> Vec<String> {
    let unquoted = |quoted: String| quoted[1..quoted.len() - 1].to_owned();
    let mut spellings = vec![value.to_owned()];
    if !value.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'"' && byte != b'\\') {
        spellings.extend([unquoted(serde_json::Value::from(value).to_string()), unquoted(format!("{value:?}"))]);
        spellings.dedup();
    }
    spellings
}

/// Where a text that was shortened ends in the start of a value.
fn cut_short(text: &str, value: &str) -> Option<Range<usize>> {
    let end = text.rfind('…')?;
    let from = text.ceil_char_boundary(end.saturating_sub(value.len()));
    let start = from + text[from..end].find(&value[..value.ceil_char_boundary(MIN_PART_BYTES)])?;
    value.starts_with(&text[start..end]).then_some(start..end)
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_part_of_a_secret_is_left() {
        let values = ["hunter2", "2hunt", "say \"嵐\"", "from-a-file\n"].map(String::from);
        for (text, shown) in [
            ("nothing here…", "nothing here…"),
            ("hunter2 or hunter2!", "[secret] or [secret]!"),
            ("a hunter2hunt b", "a [secret] b"),
            (r#"{"key":"say \"嵐\""}"#, r#"{"key":"[secret]"}"#),
            ("`from-a-file` is wrong", "`[secret]` is wrong"),
            ("嵐 the key is hunte…", "嵐 the key is [secret]…"),
        ] {
            assert_eq!(super::redact(text, &values), shown);
        }
    }
}
