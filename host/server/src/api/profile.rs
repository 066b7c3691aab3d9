//! Where a plugin's time goes.
//!
//! | Route | Role | Parameters | Its one line |
//! | --- | --- | --- | --- |
//! | `GET /v1/topologies/{topology}/profile` | read | [`ProfileRequest`] | [`Profile`] |

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

#[derive(Clone, Debug, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct ProfileRequest {
    pub component: String,
    /// Counted from 0. The default is all of its tasks together.
    pub task: Option<usize>,
    /// How long to sample for: 10 by default, and at most 60.
    pub seconds: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Profile {
    pub samples: u64,
    /// It reached its size limit or the memory quota, so it lacks the later samples.
    pub cut_short: bool,
    /// Up to ten, by their own samples.
    pub hottest: Vec<HotFunction>,
    /// In the Firefox Profiler's processed format.
    #[schema(value_type = Object)]
    pub profile: Box<RawValue>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct HotFunction {
    pub name: String,
    /// The samples taken in it.
    pub own: u64,
    /// Those taken in it or in what it called.
    pub total: u64,
}
