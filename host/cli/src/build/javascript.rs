//! Builds a JavaScript or TypeScript plugin. The SDK's `build/build.js` does the work, with tools installed here.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Job, step};

/// The tools' pins and options are files of the SDK, and count as its own changes.
pub const RECIPE: &str = "1";

/// A JSON file may be a topology's data, so it counts only once the bundler has read it.
const SOURCES: [&str; 6] = ["js", "mjs", "cjs", "ts", "mts", "cts"];
const REMEDY: &str =
    "install Node.js 20.19, 22.12 or a later version, with npm, from nodejs.org or your system's packages";
/// Packages are only bundled, so their install scripts have nothing to do.
const NPM_OPTIONS: [&str; 4] = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"];

#[derive(Deserialize)]
struct Manifest {
    #[serde(default)]
    dependencies: Map<String, Value>,
}

pub fn build(job: &mut Job) -> Result<Vec<u8>> {
    name_sources(job)?;
    let sdk = job.sdk()?;
    let node = job.program("node", REMEDY)?;
    check_version(&node)?;
    let tools = install_tools(job, &sdk.join("build"))?;
    install_dependencies(job)?;

    let mut command = Command::new(node);
    command.arg(sdk.join("build/build.js")).args([&tools, job.folder, &job.work]);
    let built = step("bundling, and making a component with componentize-js", command.current_dir(&job.work));
    if let Ok(listed) = fs::read(job.work.join("inputs.json")) {
        let bundled: Vec<PathBuf> = serde_json::from_slice(&listed).context("cannot read the list of bundled files")?;
        bundled.into_iter().for_each(|file| job.inputs.path(file));
    }
    built?;
    let component = job.work.join("plugin.wasm");
    let bytes = fs::read(&component).with_context(|| format!("cannot read {}", component.display()))?;
    fs::remove_file(component).ok();
    Ok(bytes)
}

fn name_sources(job: &mut Job) -> Result<()> {
    job.inputs.tree(job.folder, &SOURCES);
    for name in ["package-lock.json", "tsconfig.json"] {
        job.inputs.path(job.folder.join(name));
    }
    fs::create_dir_all(&job.work).with_context(|| format!("cannot make {}", job.work.display()))?;
    fs::remove_file(job.work.join("inputs.json")).ok();
    Ok(())
}

fn check_version(node: &Path) -> Result<()> {
    let output = Command::new(node).arg("--version").stdin(Stdio::null()).output().context("cannot start node")?;
    let version = String::from_utf8_lossy(&output.stdout);
    ensure!(
        is_supported(version.trim()),
        "{} is Node {}, which cannot build a plugin; {REMEDY}",
        node.display(),
        version.trim()
    );
    Ok(())
}

/// The versions that the pinned tools accept.
fn is_supported(version: &str) -> bool {
    let numbers: Vec<u32> = version.trim_start_matches('v').split('.').map_while(|it| it.parse().ok()).collect();
    matches!(numbers[..], [20, (19..), ..] | [22, (12..), ..] | [(23..), ..])
}

fn install_tools(job: &mut Job, recipe: &Path) -> Result<PathBuf> {
    let lock_file = recipe.join("package-lock.json");
    let pins = fs::read_to_string(&lock_file).with_context(|| format!("cannot read {}", lock_file.display()))?;
    let npm = job.program("npm", REMEDY)?;
    job.tools("componentize-js", &pins, |folder| {
        for name in ["package.json", "package-lock.json"] {
            fs::copy(recipe.join(name), folder.join(name))?;
        }
        let mut command = Command::new(npm);
        step("installing componentize-js and esbuild", command.arg("ci").args(NPM_OPTIONS).current_dir(folder))
            .map(drop)
    })
}

/// They go in the project's own `node_modules`, where its editor looks, and only if it lacks some.
fn install_dependencies(job: &mut Job) -> Result<()> {
    let path = job.folder.join("package.json");
    let text = fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let manifest: Manifest = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .with_context(|| format!("cannot read {}", path.display()))?;
    let from_registry = |source: &Value| !source.as_str().is_some_and(|source| source.starts_with("file:"));
    ensure!(
        !manifest.dependencies.get("arashi").is_some_and(from_registry),
        "{} depends on a package `arashi`, which is not this SDK; remove it, since the build supplies that import",
        path.display()
    );
    if manifest.dependencies.is_empty() {
        return Ok(());
    }
    let npm = job.program("npm", REMEDY)?;
    let npm = |arguments: &[&str]| {
        let mut command = Command::new(&npm);
        command.args(arguments).args(NPM_OPTIONS).current_dir(job.folder).stdin(Stdio::null());
        command
    };
    if !npm(&["ls", "--omit=dev"]).output().context("cannot start npm")?.status.success() {
        step("installing the plugin's dependencies", &mut npm(&["install"]))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn node_must_be_new_enough_for_the_tools() {
        for version in ["v20.19.0", "v20.20.2", "v22.12.0", "v24.0.1", "v25.0.0-nightly"] {
            assert!(is_supported(version), "{version}");
        }
        for version in ["v18.20.8", "v20.18.3", "v21.7.3", "v22.11.0", "", "node"] {
            assert!(!is_supported(version), "{version}");
        }
    }
}
