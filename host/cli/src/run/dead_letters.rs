//! `--dead-letters FILE`. The engine forgets a letter once it is written, so each write is synced.

use std::{
    fs::File,
    io::{self, ErrorKind, Write},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use anyhow::Context;
use arashi_engine::DeadLetterOutlet;
use arashi_model::Fault;
use arashi_server::mask_secrets_in_json;

pub struct DeadLetterFile {
    path: PathBuf,
    file: File,
    /// A pipe or a device can be neither synced nor cut back.
    is_regular: bool,
}

impl DeadLetterFile {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let open = || {
            let file = File::options().append(true).create(true).open(path)?;
            let opened = Self { path: path.to_owned(), is_regular: file.metadata()?.is_file(), file };
            if opened.is_regular {
                opened.end_last_line()?;
                // A new file's name is durable only once its folder is.
                path.canonicalize()?.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())?;
            }
            io::Result::Ok(opened)
        };
        open().with_context(|| format!("cannot open {} for dead letters", path.display()))
    }

    /// A crash or an editor may have left it open, and the next letter must not run into it.
    fn end_last_line(&self) -> io::Result<()> {
        let Some(end) = self.file.metadata()?.len().checked_sub(1) else { return Ok(()) };
        let mut last = [0];
        File::open(&self.path)?.read_exact_at(&mut last, end)?;
        if last == *b"\n" { Ok(()) } else { (&self.file).write_all(b"\n") }
    }

    fn append(&self, lines: &[u8]) -> io::Result<()> {
        if !self.is_regular {
            return (&self.file).write_all(lines);
        }
        let length = self.file.metadata()?.len();
        // The same letters will be offered again, so no part of them may stay.
        (&self.file).write_all(lines).and_then(|()| self.file.sync_data()).inspect_err(|_| {
            let _ = self.file.set_len(length);
        })
    }
}

impl DeadLetterOutlet for DeadLetterFile {
    fn write(&self, letters: &[Vec<u8>]) -> Result<(), Fault> {
        let lines: String =
            letters.iter().map(|it| mask_secrets_in_json(&String::from_utf8_lossy(it)) + "\n").collect();
        let path = self.path.display();
        self.append(lines.as_bytes()).map_err(|error| match error.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => Fault::unavailable(format!(
                "the disk is full, so dead letters cannot be written to {path}: {error}; make room on it"
            )),
            _ => Fault::fatal(format!("cannot write dead letters to {path}: {error}")),
        })
    }
}
