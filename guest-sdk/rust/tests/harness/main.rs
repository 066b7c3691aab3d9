//! The native harness, on the exports that the conformance suite runs in the real host.

mod bolts;
mod others;
#[path = "../../../../tests/plugins/conformance-rust/src/lib.rs"]
mod plugin;

use self::plugin::{Line, Number, Word};
