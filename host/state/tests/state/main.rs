#[path = "../common/mod.rs"]
mod common;
mod damage;
mod folder;
mod limits;
mod model;
mod properties;

use arashi_model::{Fault, FaultKind};

#[track_caller]
fn assert_fault<T>(result: Result<T, Fault>, kind: FaultKind, words: &str) {
    let Err(fault) = result else { panic!("expected a fault that says `{words}`") };
    assert!(fault.kind == kind && fault.message.contains(words), "expected {kind:?} with `{words}`: {fault:?}");
}
