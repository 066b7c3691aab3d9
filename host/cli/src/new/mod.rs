//! `arashi new`, which writes a project, and `arashi update-sdk`, which renews the SDK in one.

mod name;
mod template;

use std::{
    fs, io,
    path::{self, Path, PathBuf},
};

use anyhow::Context;
use clap::Args;

use crate::{
    build::{Language, SDK_FOLDER, carried},
    exit::{Exit, Failure},
    terminal,
};

/// What a folder may hold and still count as empty, as a new repository does.
const HARMLESS: [&str; 7] = [".git", ".hg", ".jj", ".idea", ".vscode", ".DS_Store", "LICENSE"];

#[derive(Args)]
#[command(after_help = "\
Examples:
  arashi new my-plugin
  arashi new my-plugin --lang python
  arashi new . --lang js --name clicks")]
pub struct New {
    /// The project's folder, which must be new or empty
    #[arg(value_name = "DIR")]
    folder: PathBuf,

    /// The plugin's language
    #[arg(long, default_value = "rust", ignore_case = true)]
    lang: Language,

    /// The name of its package, topology and query [default: made from the folder's]
    #[arg(long)]
    name: Option<String>,
}

#[derive(Args)]
#[command(after_help = "\
Examples:
  arashi update-sdk
  arashi update-sdk my-plugin")]
pub struct UpdateSdk {
    /// The project's folder
    #[arg(default_value = ".", value_name = "DIR")]
    folder: PathBuf,
}

pub fn new(New { folder, lang, name }: &New) -> Result<Exit, Failure> {
    expect_empty(folder)?;
    let name = match name {
        Some(name) if name::from(name) == *name => name.clone(),
        Some(name) => {
            return Err(Failure::usage(format!("`{name}` will not do as a name; try `{}`", name::from(name))));
        }
        None => {
            let whole = folder.canonicalize().or_else(|_| path::absolute(folder)).context("cannot find the folder")?;
            name::from(&whole.file_name().unwrap_or_default().to_string_lossy())
        }
    };
    let write = || carried::write(folder, &template::files(*lang, &name)).and_then(|()| write_sdk(folder, *lang));
    write().with_context(|| format!("cannot write the project in {}", folder.display()))?;

    let mut lines = vec![format!("made the project {name} in {}. Next:", folder.display()), String::new()];
    lines.extend((folder != Path::new(".")).then(|| format!("  cd {}", name::for_shell(folder))));
    lines.extend(["  arashi test", "  arashi run topology.yaml --watch"].map(String::from));
    lines.iter().for_each(|line| terminal::say(line));
    Ok(Exit::Done)
}

pub fn update_sdk(UpdateSdk { folder }: &UpdateSdk) -> Result<Exit, Failure> {
    let language = Language::of(folder).map_err(|error| Failure::usage(error.to_string()))?;
    let sdk = folder.join(SDK_FOLDER);
    if sdk.is_symlink() {
        return Err(Failure::usage(format!("{} is a link; remove it to get a copy in its place", sdk.display())));
    }
    write_sdk(folder, language).with_context(|| format!("cannot write {}", sdk.display()))?;
    terminal::say(&format!("{} is now that of arashi {}", sdk.display(), env!("CARGO_PKG_VERSION")));
    Ok(Exit::Done)
}

fn expect_empty(folder: &Path) -> Result<(), Failure> {
    let shown = folder.display();
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        Err(error) => return Err(Failure::usage(format!("cannot make a project in {shown}: {error}"))),
        Ok(entries) => entries.flatten().map(|entry| entry.file_name()),
    };
    match entries.filter(|name| !HARMLESS.iter().any(|harmless| name == harmless)).min() {
        Some(name) => Err(Failure::usage(format!("{shown} has {} in it; give a new or empty folder", name.display()))),
        None => Ok(()),
    }
}

/// The old copy goes only once the new one is whole.
fn write_sdk(project: &Path, language: Language) -> io::Result<()> {
    let aside = tempfile::Builder::new().prefix(".arashi-").tempdir_in(project)?;
    let (sdk, new) = (project.join(SDK_FOLDER), aside.path().join("new"));
    carried::write(&new, &carried::sdk(language))?;
    fs::write(new.join("topology.schema.json"), format!("{:#}\n", arashi_plan::schema()))?;
    if language == Language::Rust {
        // It is a member of the project's workspace, so `cargo fmt` would rewrite it.
        fs::write(new.join("rustfmt.toml"), "disable_all_formatting = true\n")?;
    }
    if sdk.exists() {
        fs::rename(&sdk, aside.path().join("old"))?;
    }
    fs::rename(new, sdk)
}
