//! Reading a topology's state. Each answer is as of one commit.
//!
//! | Route | Role | Parameters | Answer |
//! | --- | --- | --- | --- |
//! | `GET /v1/topologies/{topology}/state` | read | | [`StateList`] |
//! | `GET /v1/topologies/{topology}/state/get` | read | [`StateKey`] | JSON Lines of [`StateRow`], or 404 |
//! | `GET /v1/topologies/{topology}/state/scan` | read | [`StateScan`] | JSON Lines of [`StateRow`] |

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct StateList {
    pub states: Vec<StateInfo>,
    /// The size of the topology's whole store.
    pub stored_bytes: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct StateInfo {
    pub name: String,
    /// The type of each field of its key.
    pub key: Vec<String>,
    /// The type of its sub-keys, if it is a map.
    pub sub_key: Option<String>,
    /// The type of its values.
    pub value: String,
    pub version: u32,
    pub empty: bool,
}

#[derive(Clone, Debug, Default, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct StateKey {
    pub state: String,
    /// Once for each field of the key and then, for one entry of a map, once more. `\N` is null.
    #[param(required = false)]
    pub key: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct StateScan {
    pub state: String,
    /// Ends after this many rows. The default is all.
    pub limit: Option<u64>,
}

/// A value, or one entry of a map.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct StateRow {
    /// The key's fields.
    #[schema(value_type = Vec<Value>)]
    pub key: Vec<Box<RawValue>>,
    /// Only in a map.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Value>)]
    pub sub_key: Option<Box<RawValue>>,
    #[schema(value_type = Value)]
    pub value: Box<RawValue>,
}
