//! The languages that plugins are written in.

use std::path::Path;

use anyhow::{Result, bail};
use clap::ValueEnum;

use super::{Job, javascript, python, rust};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Language {
    #[value(alias = "rs")]
    Rust,
    #[value(alias = "py")]
    Python,
    #[value(alias = "javascript")]
    Js,
}

impl Language {
    /// The first whose manifest is there, since a Rust or Python project may have a `package.json` for its tools.
    pub fn of(folder: &Path) -> Result<Self> {
        match Self::value_variants().iter().find(|language| folder.join(language.manifest()).is_file()) {
            Some(language) => Ok(*language),
            None => bail!(
                "{} has no Cargo.toml, pyproject.toml or package.json; give the folder of a plugin, or a .wasm file",
                folder.display()
            ),
        }
    }

    /// Also the name of its SDK's folder, and of its template's.
    pub fn name(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::Python => "python",
            Self::Js => "js",
        }
    }

    pub fn manifest(self) -> &'static str {
        match self {
            Self::Rust => "Cargo.toml",
            Self::Python => "pyproject.toml",
            Self::Js => "package.json",
        }
    }

    /// Tool versions and options. What was built by another recipe is built again.
    pub(super) fn recipe(self) -> &'static str {
        match self {
            Self::Rust => rust::RECIPE,
            Self::Python => python::RECIPE,
            Self::Js => javascript::RECIPE,
        }
    }

    pub(super) fn build(self, job: &mut Job) -> Result<Vec<u8>> {
        match self {
            Self::Rust => rust::build(job),
            Self::Python => python::build(job),
            Self::Js => javascript::build(job),
        }
    }
}
