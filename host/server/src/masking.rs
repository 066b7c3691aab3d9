//! Keeps the user's own secrets, which are in the environment, out of what a run shows.

use std::{env, sync::LazyLock};

use crate::{inspect, tenants};

pub(crate) const VARIABLE_PREFIX: &str = "ARASHI_SECRET_";

static SECRETS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let secrets = env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(VARIABLE_PREFIX.as_bytes()));
    secrets.filter_map(|(_, value)| value.into_string().ok()).filter(|value| !value.is_empty()).collect()
});

pub fn mask_secrets(text: &str) -> String {
    tenants::redact(text, &*SECRETS)
}

/// The result is still JSON.
pub fn mask_secrets_in_json(json: &str) -> String {
    if SECRETS.is_empty() { json.to_owned() } else { inspect::masked(json, &mask_secrets).get().to_owned() }
}
