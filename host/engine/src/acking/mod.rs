//! Where each row came from, and under `at-least-once`, whether its tree is complete.

mod ledger;
mod provenance;
mod root;
mod trees;

pub use ledger::{Ancestry, Cause, Failed, Ledger, Reply};
pub use provenance::{MAX_VERDICT_IDS, Provenance, RecentOrigins, brief};
pub use root::{Root, Stretch};
pub use trees::Trees;
