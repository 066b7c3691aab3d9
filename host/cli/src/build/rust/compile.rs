//! Has cargo compile one package, and learns which files went into it.

use std::{
    collections::BTreeSet,
    fs,
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::toolchain::{TARGET, Toolchain};
use crate::build::Inputs;

/// Files that steer a build from the plugin's folder, or from any above it.
const SETTINGS: [&str; 4] = [".cargo/config.toml", ".cargo/config", "rust-toolchain.toml", "rust-toolchain"];

#[derive(Deserialize)]
struct Workspace {
    workspace_root: String,
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    id: String,
    name: String,
    manifest_path: PathBuf,
    targets: Vec<Target>,
}

#[derive(Deserialize)]
struct Target {
    crate_types: Vec<String>,
}

/// Cargo reports one for every crate of a build, whether or not it had to compile it.
#[derive(Deserialize)]
struct Artifact {
    package_id: String,
    manifest_path: PathBuf,
    filenames: Vec<PathBuf>,
    /// It was not compiled again.
    fresh: bool,
}

pub fn compile(toolchain: &Toolchain, folder: &Path, inputs: &mut Inputs) -> Result<Vec<u8>> {
    let cargo = |arguments: &[&str]| {
        run(toolchain, arguments).with_context(|| format!("cannot build the plugin in {}", folder.display()))
    };
    let workspace: Workspace = serde_json::from_str(&cargo(&["metadata", "--no-deps", "--format-version=1"])?)
        .context("cannot read cargo's description of the plugin")?;
    let package = workspace.plugin(folder)?;

    let clean = |names: Vec<&str>| {
        let packages = names.into_iter().flat_map(|name| ["--package", name]);
        cargo(&Vec::from_iter(["clean", "--quiet", "--release", "--target", TARGET].into_iter().chain(packages)))
    };
    // Cargo knows a workspace's own packages by relative paths and dates, so in a shared folder it
    // would take one workspace's `words` for another's.
    let last_workspace = toolchain.target_dir.with_extension("workspace");
    let is_same = fs::read_to_string(&last_workspace).is_ok_and(|last| last == workspace.workspace_root);
    if toolchain.target_dir.exists() && !is_same {
        clean(workspace.packages.iter().map(|member| &*member.name).collect())?;
    }
    fs::write(&last_workspace, &workspace.workspace_root)
        .with_context(|| format!("cannot write {}", last_workspace.display()))?;

    let read = |path: &Path| fs::read(path).with_context(|| format!("cannot read {}", path.display()));
    let build = || -> Result<_> {
        let mut build = vec!["build", "--lib", "--release", "--target", TARGET, "--package", &package.id];
        build.push("--message-format=json-render-diagnostics");
        build.extend((!io::stderr().is_terminal()).then_some("--quiet"));
        let artifacts =
            Vec::from_iter(cargo(&build)?.lines().filter_map(|it| serde_json::from_str::<Artifact>(it).ok()));
        let module = (artifacts.iter().filter(|artifact| artifact.manifest_path == package.manifest_path))
            .flat_map(|artifact| &artifact.filenames)
            .find(|file| file.extension().is_some_and(|extension| extension == "wasm"))
            .with_context(|| format!("cargo made no .wasm file from {}", folder.display()))?
            .clone();
        let mut files = prerequisites(&String::from_utf8_lossy(&read(&module.with_extension("d"))?));
        // What a build script generated follows from the other inputs.
        files.retain(|input| !input.starts_with(&toolchain.target_dir));
        Ok((artifacts, module, files))
    };
    let (mut artifacts, mut module, mut files) = build()?;
    let missed = Vec::from_iter(artifacts.iter().filter_map(|artifact| artifact.name_if_outdated(&files)));
    if !missed.is_empty() {
        clean(missed)?;
        (artifacts, module, files) = build()?;
    }

    files.insert(Path::new(&workspace.workspace_root).join("Cargo.lock"));
    files.extend(folder.ancestors().flat_map(|above| SETTINGS.map(|name| above.join(name))));
    for local in artifacts.iter().filter(|artifact| artifact.package_id.starts_with("path+")) {
        files.insert(local.manifest_path.with_file_name("build.rs"));
        files.extend(local.manifest_path.ancestors().skip(1).map(|above| above.join("Cargo.toml")));
    }
    files.into_iter().for_each(|file| inputs.path(file));
    read(&module)
}

impl Artifact {
    /// Cargo goes by dates of modification, so it misses an older file that was moved or copied into place.
    fn name_if_outdated(&self, sources: &BTreeSet<PathBuf>) -> Option<&str> {
        let (place, name) = self.package_id.strip_prefix("path+").filter(|_| self.fresh)?.rsplit_once('#')?;
        // The id leaves out a name that is the same as the folder's.
        let name = name.split_once('@').map(|(name, _)| name).or(place.rsplit('/').next())?;
        let compiled = fs::metadata(self.filenames.first()?).ok()?.modified().ok()?;
        let (folder, mut own) = (self.manifest_path.parent()?, Inputs::default());
        let is_own = |file: &&PathBuf| file.ancestors().find(|above| above.join("Cargo.toml").exists()) == Some(folder);
        sources.iter().filter(is_own).for_each(|file| own.path(file));
        own.glance().iter().any(|(.., changed)| *changed > compiled).then_some(name)
    }
}

impl Workspace {
    fn plugin(&self, folder: &Path) -> Result<&Package> {
        let manifest = folder.join("Cargo.toml");
        let Some(package) = self.packages.iter().find(|package| package.manifest_path == manifest) else {
            let names: Vec<_> = self.packages.iter().map(|package| package.name.as_str()).collect();
            bail!("{} is a workspace; give the folder of one of its plugins: {}", folder.display(), names.join(", "));
        };
        ensure!(
            package.targets.iter().flat_map(|target| &target.crate_types).any(|kind| kind == "cdylib"),
            "{} does not make a plugin; add `crate-type = [\"cdylib\"]` under `[lib]`",
            manifest.display()
        );
        Ok(package)
    }
}

/// Returns cargo's output. Its progress and the compiler's messages go straight to the user.
fn run(toolchain: &Toolchain, arguments: &[&str]) -> Result<String> {
    let output = toolchain.cargo().args(arguments).stderr(Stdio::inherit()).output().context("cannot start cargo")?;
    ensure!(output.status.success(), "cargo failed, and says why above");
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Reads `TARGET: FILE FILE`, where a space in a name has a backslash before it.
fn prerequisites(rule: &str) -> BTreeSet<PathBuf> {
    let rule = rule.trim_end_matches('\n').replace("\\ ", "\0");
    rule.split(' ').skip(1).map(|name| name.replace('\0', " ").into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_may_have_spaces_and_colons() {
        let files = prerequisites("/my:\\ cache/a.wasm: /my\\ plugin/src/lib.rs /sdk/嵐.rs\n");
        assert_eq!(files, ["/my plugin/src/lib.rs", "/sdk/嵐.rs"].map(PathBuf::from).into());
    }
}
