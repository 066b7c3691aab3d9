//! Runs one of `scripts/` in Node, which drives headless Chromium.

use std::{process::Command, sync::Once};

use arashi_tests::*;

const PLAYWRIGHT: &str = "1.64.1";

/// `given` is what the script imports under that name.
#[track_caller]
pub fn browse(script: &str, given: Value) {
    static INSTALL: Once = Once::new();
    let tools = repository("target").join(format!("playwright-{PLAYWRIGHT}"));
    INSTALL.call_once(|| {
        if !tools.join("node_modules/.package-lock.json").exists() {
            let mut npm = Command::new("npm");
            npm.args(["install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix"]).arg(&tools);
            succeed(npm.arg(format!("playwright-core@{PLAYWRIGHT}")));
        }
    });
    let mut node = Command::new("node");
    node.arg(repository(&format!("tests/tests/dashboard/scripts/{script}.mjs")));
    succeed(node.env("NODE_PATH", tools.join("node_modules")).env("GIVEN", given.to_string()));
}

#[track_caller]
fn succeed(command: &mut Command) {
    let program = command.get_program().display().to_string();
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
    assert!(output.status.success(), "{program} failed:\n{}", String::from_utf8_lossy(&output.stderr));
}
