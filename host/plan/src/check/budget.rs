//! Bounds the planner's memory: every edge copies its fields, so a small file can ask for very many.

use arashi_model::Field;

use super::Planner;
use crate::report::{Checked, Reported, Span};

const MAX_BYTES: usize = 64 << 20;
const MAX_SECRET_BYTES: usize = 8 << 20;
/// What a field counts for beside its name.
const FIELD_BYTES: usize = 64;

#[derive(Default)]
pub struct Budget {
    spent_bytes: usize,
    secret_bytes: usize,
}

impl Budget {
    /// Counts one more copy of a secret.
    pub fn allows_secret(&mut self, bytes: usize) -> bool {
        self.secret_bytes += bytes;
        self.secret_bytes <= MAX_SECRET_BYTES
    }

    pub fn spend(&mut self, fields: &[Field], copies: usize) {
        self.spent_bytes += copies * fields.iter().map(|field| field.name.len() + FIELD_BYTES).sum::<usize>();
    }
}

impl Planner<'_> {
    /// Fails once there is no room for more fields, or for more problems.
    pub(super) fn may_go_on(&mut self) -> Checked<()> {
        if self.budget.spent_bytes > MAX_BYTES {
            let message = "the topology passes too many fields between too many components";
            return Err(self.problems.add(Span::NOWHERE, message, "use narrower streams, or split the topology"));
        }
        if self.problems.is_full() { Err(Reported) } else { Ok(()) }
    }
}
