mod archive;
#[path = "../common/mod.rs"]
mod common;
mod damage;
mod edits;
mod folder;
mod limits;
mod model;
mod properties;
mod quotas;
mod tenants;

use std::{
    thread,
    time::{Duration, Instant},
};

use arashi_model::{Fault, FaultKind};

#[track_caller]
fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened that {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
fn assert_fault<T>(result: Result<T, Fault>, kind: FaultKind, words: &str) {
    let Err(fault) = result else { panic!("expected a fault that says `{words}`") };
    assert!(fault.kind == kind && fault.message.contains(words), "expected {kind:?} with `{words}`: {fault:?}");
}
