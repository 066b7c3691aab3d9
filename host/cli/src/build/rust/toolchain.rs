//! Finds or fetches a Rust that can compile to WebAssembly, and sets up its cargo.

use std::{
    env,
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};

use crate::build::{Inputs, showing};

/// The second makes `getrandom` ask the SDK, for this target has no randomness of its own.
pub const FLAGS: &str = r#"-Ctarget-feature=+simd128 --cfg=getrandom_backend="custom""#;
pub const TARGET: &str = "wasm32-unknown-unknown";
const FETCHED_VERSION: &str = "1.96.0";

/// Settings of the caller's own build, such as `cargo test` or `make`, that would spoil a plugin's.
const DROPPED: [&str; 6] = ["CARGO", "RUSTC", "RUSTDOC", "RUSTFLAGS", "MAKEFLAGS", "MFLAGS"];
/// These say how to reach crates and how to use the machine, not what to make.
const KEPT: [&str; 6] = ["CARGO_HOME", "CARGO_HTTP_", "CARGO_NET_", "CARGO_REGISTR", "CARGO_TERM_", "CARGO_BUILD_JOBS"];

pub struct Toolchain {
    /// What `PATH` should be, for a toolchain that is not on it.
    path: Option<OsString>,
    /// Commands run here, so that the plugin's own rustup and cargo settings count.
    folder: PathBuf,
    pub target_dir: PathBuf,
}

impl Toolchain {
    /// The caller holds the build lock.
    pub fn find(folder: &Path, cache: &Path) -> Result<Self> {
        let installed = Self { path: None, folder: folder.to_owned(), target_dir: cache.join("cargo-target") };
        if installed.has_target() {
            return Ok(installed);
        }
        let prefix = cache.join(format!("rust-{FETCHED_VERSION}"));
        let complete = prefix.join("complete");
        if !complete.exists() {
            let Err(rustup) = installed.add_target() else { return Ok(installed) };
            if let Err(micromamba) = installed.fetch(&prefix) {
                bail!(
                    "plugins are compiled by Rust with the target {TARGET}, which is not installed. Install Rust \
                     from https://rustup.rs and run `rustup target add {TARGET}`, or install micromamba so that \
                     Arashi can fetch one (rustup: {rustup:#}; micromamba: {micromamba:#})"
                );
            }
            fs::write(&complete, "").with_context(|| format!("cannot write {}", complete.display()))?;
        }
        let rest = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths([prefix.join("bin")].into_iter().chain(env::split_paths(&rest)))
            .with_context(|| format!("cannot put {} on PATH", prefix.display()))?;
        Ok(Self { path: Some(path), ..installed })
    }

    pub fn cargo(&self) -> Command {
        let mut cargo = self.command("cargo");
        cargo.env("CARGO_BUILD_TARGET", TARGET).env("CARGO_TARGET_DIR", &self.target_dir);
        // Unlike RUSTFLAGS, this adds to the flags that the plugin's own config has for the target.
        cargo.env("CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_RUSTFLAGS", FLAGS);
        cargo
    }

    /// The compiler itself, and the file in which rustup notes its default toolchain.
    pub fn name_version(&self, inputs: &mut Inputs) {
        if let Ok(sysroot) = run(self.command("rustc").args(["--print", "sysroot"])) {
            let sysroot = Path::new(sysroot.trim_end());
            inputs.program(sysroot.join("bin/rustc"));
            inputs.path(sysroot.join("../../settings.toml"));
        }
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        // The run's own input must not be read by anything else.
        command.current_dir(&self.folder).stdin(Stdio::null());
        for (name, _) in env::vars_os().filter(|(name, _)| is_dropped(&name.to_string_lossy())) {
            command.env_remove(name);
        }
        command.envs(self.path.iter().map(|path| ("PATH", path)));
        command
    }

    fn has_target(&self) -> bool {
        let libraries = run(self.command("rustc").args(["--print", "target-libdir", "--target", TARGET]));
        libraries.is_ok_and(|libraries| Path::new(libraries.trim_end()).is_dir())
    }

    fn add_target(&self) -> Result<()> {
        tracing::info!("Rust has no target {TARGET}; asking rustup for it");
        run(self.command("rustup").args(["target", "add", TARGET]))?;
        ensure!(self.has_target(), "the `rustc` on PATH is not the one that it manages");
        Ok(())
    }

    fn fetch(&self, prefix: &Path) -> Result<()> {
        if prefix.exists() {
            fs::remove_dir_all(prefix).context("cannot remove what an earlier try left")?;
        }
        let packages =
            ["rust".to_owned(), format!("rust-std-{TARGET}")].map(|name| format!("{name}={FETCHED_VERSION}"));
        let options = ["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"];
        let doing = format!("asking micromamba to put Rust {FETCHED_VERSION} from conda-forge in {}", prefix.display());
        showing(&doing, || run(self.command("micromamba").args(options).arg(prefix).args(packages)).map(drop))
    }
}

fn is_dropped(variable: &str) -> bool {
    let is_among = |prefixes: &[&str]| prefixes.iter().any(|prefix| variable.starts_with(prefix));
    is_among(&DROPPED) && !is_among(&KEPT)
}

/// Returns what the command printed, or the gist of its complaint.
fn run(command: &mut Command) -> Result<String> {
    let output = match command.output() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => bail!("not installed"),
        output => output?,
    };
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        let gist = said.lines().find(|line| line.starts_with("error")).or(said.trim_end().lines().last());
        bail!("{}", gist.map_or(output.status.to_string(), str::to_owned));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_callers_build_settings_are_dropped() {
        for variable in ["RUSTFLAGS", "CARGO_ENCODED_RUSTFLAGS", "CARGO_PROFILE_RELEASE_LTO", "RUSTC_WRAPPER", "CARGO"]
        {
            assert!(is_dropped(variable), "{variable}");
        }
        for variable in ["CARGO_HOME", "CARGO_REGISTRIES_OURS_TOKEN", "CARGO_NET_OFFLINE", "RUSTUP_HOME", "PATH"] {
            assert!(!is_dropped(variable), "{variable}");
        }
    }
}
