//! The names of the files that stand for one path: `events.jsonl` gives `events-00000001.jsonl` and so on.

use std::{io, path::Path};

use cap_std::fs::Dir;

pub struct Names {
    stem: String,
    /// With its dot.
    extension: String,
}

impl Names {
    pub fn of(path: &Path) -> Option<Self> {
        let (name, stem) = (path.file_name()?.to_str()?, path.file_stem()?.to_str()?);
        let is_file = path.to_str()?.ends_with(name);
        is_file.then(|| Self { stem: stem.to_owned(), extension: name[stem.len()..].to_owned() })
    }

    pub fn complete(&self, number: u64) -> String {
        format!("{}-{number:08}{}", self.stem, self.extension)
    }

    pub fn hidden(&self, number: u64) -> String {
        format!(".{}.part", self.complete(number))
    }

    pub fn ledger(&self) -> String {
        format!(".{}{}.ledger", self.stem, self.extension)
    }

    /// The number after the highest in the folder. Blocks.
    pub fn first_free(&self, folder: &Dir) -> io::Result<u64> {
        let number = |name: &str| -> Option<u64> {
            let hidden = name.strip_suffix(".part").and_then(|name| name.strip_prefix('.'));
            let digits = hidden.unwrap_or(name).strip_prefix(&self.stem)?.strip_prefix('-')?;
            // A gap keeps a hidden file that no ledger knows of from being taken for a complete one.
            digits.strip_suffix(&self.extension)?.parse::<u64>().ok()?.checked_add(hidden.is_some().into())
        };
        let highest = folder.entries()?.try_fold(0, |highest, entry| {
            io::Result::Ok(entry?.file_name().to_str().and_then(number).unwrap_or(0).max(highest))
        });
        Ok(highest?.saturating_add(1))
    }
}
