//! Records for `http` spouts.
//!
//! | Route | Role | Body | Answer |
//! | --- | --- | --- | --- |
//! | `POST /v1/topologies/{topology}/spouts/{spout}` | ingest | Records, in the spout's format | [`Receipt`] |

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// What became of a request's records, which are committed.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Receipt {
    /// Its number, which is the origin of its dead letters.
    pub request: u64,
    pub accepted: u32,
    /// Each of these is a dead letter.
    pub rejected: u32,
    /// The first 100 of the rejected records. A duplicate lists none.
    pub errors: Vec<BadRecord>,
    /// An earlier request had the same idempotency key. The number and the counts are that one's.
    pub duplicate: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct BadRecord {
    /// In the body, from 1. Null if the record is the whole body.
    pub line: Option<u64>,
    pub reason: String,
}
