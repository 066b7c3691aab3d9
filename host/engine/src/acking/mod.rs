//! Where each row came from, and under `at-least-once`, whether its tree is complete.

mod ledger;
mod provenance;
mod root;
mod trees;

pub use ledger::{Cause, Failed, Ledger};
pub use provenance::{Provenance, RecentOrigins};
pub use root::Root;
pub use trees::Trees;
