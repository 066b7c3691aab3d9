//! A tenant's secrets, and keeping them out of what is logged or returned.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use super::{Tenant, check_name};
use crate::{ApiError, api::SecretInfo, timestamp};

const MAX_SECRETS: usize = 128;
const MAX_SECRET_BYTES: usize = 16 << 10;
const MASK: &str = "[secret]";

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
            match secrets.insert(name.to_owned(), StoredSecret { value: value.clone(), updated: timestamp::now() }) {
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

    /// The text with the values of the tenant's secrets masked. It is not for what a request itself said: masking
    /// that would confirm a guess.
    pub fn redact(&self, text: &str) -> String {
        let (secrets, retired) = (self.secrets.get(), self.retired.read());
        redact(text, secrets.values().map(|secret| &secret.value).chain(retired.iter()))
    }

    /// For a change that was made at another node.
    pub(super) fn retire_replaced(&self, old: &Secrets, new: &Secrets) {
        let replaced = old.iter().filter(|(name, old)| new.get(*name).is_none_or(|new| new.value != old.value));
        replaced.for_each(|(_, old)| self.retire(old.value.clone()));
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

/// Only whole values are masked. Masking a part would let whoever can have a text echoed guess a byte at a time.
pub fn redact<'a>(text: &str, values: impl IntoIterator<Item = &'a String>) -> String {
    // A message may quote a value without the line break that its file ended in.
    let values = values.into_iter().map(|value| Some(value.trim()).filter(|it| !it.is_empty()).unwrap_or(value));
    let values: BTreeSet<_> = values.filter(|value| value.len() <= text.len()).collect();
    // All are found before any is masked, so that of two that overlap no part is left.
    let mut is_hidden = Vec::new();
    for spelling in values.into_iter().flat_map(spellings) {
        for (at, found) in text.match_indices(&spelling) {
            is_hidden.resize(text.len(), false);
            is_hidden[at..at + found.len()].fill(true);
        }
    }
    let (mut shown, mut rest) = (String::with_capacity(text.len()), text);
    for run in is_hidden.chunk_by(bool::eq) {
        let part;
        (part, rest) = rest.split_at(run.len());
        shown += if run[0] { MASK } else { part };
    }
    shown + rest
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

#[cfg(test)]
mod tests {
    #[test]
    fn whole_secrets_are_masked_however_they_are_quoted() {
        let values = ["hunter2", "2hunt", "say \"嵐\"", "from-a-file\n"].map(String::from);
        for (text, shown) in [
            ("nothing here…", "nothing here…"),
            ("hunter2 or hunter2!", "[secret] or [secret]!"),
            ("a hunter2hunt b", "a [secret] b"),
            (r#"{"key":"say \"嵐\""}"#, r#"{"key":"[secret]"}"#),
            ("`from-a-file` is wrong", "`[secret]` is wrong"),
            ("嵐 a guess: hunte…", "嵐 a guess: hunte…"),
        ] {
            assert_eq!(super::redact(text, &values), shown);
        }
    }
}
