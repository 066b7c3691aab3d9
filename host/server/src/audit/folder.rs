//! An audit log in a folder: two files of JSON Lines, of which the older is dropped when the newer is full.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use crate::{
    api::AuditEntry,
    files::{self, PRIVATE_FILE},
};

const NEWER: &str = "audit.jsonl";
const OLDER: &str = "audit.1.jsonl";
const MAX_FILE_BYTES: u64 = 2 << 20;

pub struct Files {
    folder: PathBuf,
    max_bytes: u64,
    /// Read from the files at the first change.
    end: Option<End>,
}

#[derive(Clone, Copy)]
struct End {
    last_number: u64,
    /// Of the newer file's whole lines. What follows them was cut short, and is written over.
    bytes: u64,
}

impl Files {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, max_bytes: MAX_FILE_BYTES, end: None }
    }

    pub fn append(&mut self, entry: AuditEntry) -> io::Result<()> {
        let path = self.folder.join(NEWER);
        let End { last_number, mut bytes } = self.end.take().map_or_else(|| self.find_end(), Ok)?;
        if bytes >= self.max_bytes {
            fs::rename(&path, self.folder.join(OLDER))?;
            bytes = 0;
        }
        let number = last_number + 1;
        let mut line = serde_json::to_vec(&AuditEntry { number, ..entry })?;
        line.push(b'\n');
        let file = File::options().write(true).create(true).truncate(false).mode(PRIVATE_FILE).open(&path)?;
        file.set_len(bytes)?;
        file.write_all_at(&line, bytes)?;
        file.sync_data()?;
        if bytes == 0 {
            files::sync_folder(&self.folder)?;
        }
        self.end = Some(End { last_number: number, bytes: bytes + line.len() as u64 });
        Ok(())
    }

    fn find_end(&self) -> io::Result<End> {
        let last_number = self.read(u64::MAX, 1)?.pop().map_or(0, |entry| entry.number);
        Ok(End { last_number, bytes: whole_lines(&self.folder.join(NEWER))?.len() as u64 })
    }

    pub fn read(&self, before: u64, limit: usize) -> io::Result<Vec<AuditEntry>> {
        let mut entries = Vec::new();
        for name in [NEWER, OLDER] {
            if entries.len() == limit {
                break;
            }
            let lines = whole_lines(&self.folder.join(name))?;
            // A damaged line shows as a gap in the numbers, and hides no other.
            let parsed = lines.rsplit(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
            entries.extend(parsed.filter(|entry: &AuditEntry| entry.number < before).take(limit - entries.len()));
        }
        entries.reverse();
        Ok(entries)
    }
}

fn whole_lines(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        bytes => bytes?,
    };
    bytes.truncate(bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1));
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(folder: &Path) -> Files {
        Files { folder: folder.to_owned(), max_bytes: 1000, end: None }
    }

    fn entry() -> AuditEntry {
        let text = || "text".to_owned();
        let (time, token, from, method, path) = (text(), text(), text(), text(), text());
        AuditEntry { number: 0, time, token, from, method, path, status: 200, detail: None }
    }

    fn numbers(files: &Files, before: u64, limit: usize) -> Vec<u64> {
        files.read(before, limit).unwrap().iter().map(|entry| entry.number).collect()
    }

    #[test]
    fn the_oldest_entries_go_and_numbers_carry_on() {
        let folder = tempfile::tempdir().unwrap();
        for _ in 0..20 {
            let mut files = open(folder.path());
            (0..3).for_each(|_| files.append(entry()).unwrap());
        }
        let files = open(folder.path());
        let kept = numbers(&files, u64::MAX, 1000);
        assert!((11..=22).contains(&kept.len()), "{kept:?}");
        assert_eq!(kept, Vec::from_iter(kept[0]..=60));
        assert_eq!(numbers(&files, 59, 8), Vec::from_iter(51..59));
    }

    #[test]
    fn a_line_that_a_crash_cut_short_is_written_over() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(NEWER);
        open(folder.path()).append(entry()).unwrap();
        fs::write(&path, fs::read_to_string(&path).unwrap() + r#"{"number":2,"ti"#).unwrap();
        let mut files = open(folder.path());
        files.append(entry()).unwrap();
        assert_eq!(numbers(&files, u64::MAX, 10), [1, 2]);
    }
}
