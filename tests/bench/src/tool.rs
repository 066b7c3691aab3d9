//! Other programs that the benchmarks need.

use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};

/// Runs a program to its end. `package` says what to install if it is missing.
pub fn run(command: &mut Command, package: &str) -> Result<Output> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run `{program}`; install {package}"))?;
    // Maven gives its errors on standard output.
    let said = String::from_utf8_lossy(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
    ensure!(output.status.success(), "`{program}` failed ({}):\n{said}", output.status);
    Ok(output)
}
