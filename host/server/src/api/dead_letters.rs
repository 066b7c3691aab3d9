//! The tuples that a topology gave up on.
//!
//! | Route | Role | Takes | Answer |
//! | --- | --- | --- | --- |
//! | `GET /v1/topologies/{topology}/dead-letters` | read | [`DeadLetterRange`] | [`DeadLetterPage`] |
//! | `POST /v1/topologies/{topology}/dead-letters/replay` | deploy | [`DeadLetterChoice`] | [`DeadLettersReplayed`] |
//! | `POST /v1/topologies/{topology}/dead-letters/purge` | deploy | [`DeadLetterChoice`] | [`DeadLettersPurged`] |

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

use super::Phase;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct DeadLetterRange {
    /// Only letters with a higher number.
    pub after: Option<u64>,
    /// 100 by default, and at most 1,000. A page of large letters is shorter.
    pub limit: Option<usize>,
}

/// Oldest first.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct DeadLetterPage {
    pub letters: Vec<DeadLetterInfo>,
    /// The `after` of the next page, if there is one.
    pub next: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct DeadLetterInfo {
    pub number: u64,
    /// When it was given up on.
    #[schema(format = DateTime)]
    pub at: String,
    /// Where it failed.
    pub component: String,
    pub task: usize,
    pub reason: String,
    pub attempts: u32,
    /// The fields that the component was given.
    #[schema(value_type = Value)]
    pub values: Box<RawValue>,
    pub from: Option<DeadLetterSender>,
    pub origin: Option<DeadLetterOrigin>,
    /// Only a tuple can be: not a timer, or a record that could not be read.
    pub can_replay: bool,
}

/// The component and stream that it came from.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct DeadLetterSender {
    pub component: String,
    pub stream: String,
}

/// The input record that it descends from.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct DeadLetterOrigin {
    pub component: String,
    pub partition: String,
    /// Such as `line 7`.
    pub place: Option<String>,
}

/// Either some numbers, or all.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DeadLetterChoice {
    pub numbers: Vec<u64>,
    pub all: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct DeadLettersReplayed {
    pub replayed: u64,
    /// Those that cannot be replayed. They stay.
    pub refused: u64,
    /// The topology's status afterwards. One that is stopped takes the letters when it is next activated.
    pub status: Phase,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct DeadLettersPurged {
    pub purged: u64,
}
