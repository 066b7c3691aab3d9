//! Input files. Each is made once and kept, under a name that says what it holds.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use crate::{counts::Counts, tool};

pub struct Inputs {
    pub folder: PathBuf,
    /// The King James Bible, with a verse or a heading on each line.
    pub bible: String,
}

/// A file, and the right count of its words.
pub struct Text {
    pub path: PathBuf,
    pub counts: Counts,
}

impl Text {
    /// The speed of counting it in `seconds`.
    pub fn million_words_a_second(&self, seconds: f64) -> f64 {
        self.counts.iter().map(|(_, count)| count).sum::<u64>() as f64 / 1e6 / seconds
    }
}

impl Inputs {
    pub fn prepare(folder: &Path) -> Result<Self> {
        let mut bible = Command::new("bible");
        bible.args(["-l100000", "gen1:1-rev22:21"]);
        let printed = tool::run(&mut bible, "the King James Bible (Debian: `apt install bible-kjv`)")?.stdout;
        let lines = str::from_utf8(&printed)?.lines().map(without_verse_number).filter(|line| !line.is_empty());
        Ok(Self { folder: folder.join("inputs"), bible: lines.flat_map(|line| [line, "\n"]).collect() })
    }

    /// The file appears whole or not at all, and is synced so that no measurement pays for writing it.
    pub fn file(&self, name: &str, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<PathBuf> {
        let (path, partial) = (self.folder.join(name), self.folder.join("partial"));
        let make = || {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            let mut file = BufWriter::new(File::create(&partial)?);
            write(&mut file)?;
            file.into_inner()?.sync_all()?;
            fs::rename(&partial, &path)
        };
        if !path.exists() {
            eprintln!("making {name}");
            make().with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(path)
    }

    pub fn bibles(&self, copies: u64) -> Result<Text> {
        let path = self.copies(&format!("kjv-{copies}.txt"), copies)?;
        Ok(Text { path, counts: Counts::of(&self.bible, copies) })
    }

    /// A folder with the same bytes as `bibles`, in two files.
    pub fn halves(&self, copies: u64) -> Result<PathBuf> {
        let folder = format!("kjv-{copies}-halves");
        for half in ["first", "second"] {
            self.copies(&format!("{folder}/{half}.txt"), copies / 2)?;
        }
        Ok(self.folder.join(folder))
    }

    pub fn ten_lines(&self) -> Result<Text> {
        let text: String = self.bible.split_inclusive('\n').take(10).collect();
        let path = self.file("ten-lines.txt", |file| file.write_all(text.as_bytes()))?;
        Ok(Text { path, counts: Counts::of(&text, 1) })
    }

    fn copies(&self, name: &str, copies: u64) -> Result<PathBuf> {
        self.file(name, |file| (0..copies).try_for_each(|_| file.write_all(self.bible.as_bytes())))
    }
}

fn without_verse_number(line: &str) -> &str {
    match line.trim_start().split_once(' ') {
        Some((number, verse)) if line.starts_with(' ') && number.parse::<u32>().is_ok() => verse,
        _ => line,
    }
}
