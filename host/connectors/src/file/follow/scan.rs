//! Brings the followed files into line with what is on the disk. Everything here blocks.

use std::{
    collections::{BTreeSet, HashSet},
    ops::Bound,
    path::Path,
    thread,
    time::Duration,
};

use arashi_model::{Chunk, Fault, Level, Task};

use super::{
    followed::Followed,
    whereabouts::{Search, Whereabouts},
};
use crate::{
    file::{
        Location,
        bookmark::{Bookmark, Rest},
        listing::{Files, MAX_FILES, Naming, Pattern, unrotated},
        reader::Reader,
        stamp::Stamp,
        trail::{Mark, Trail},
    },
    format::InputFormat,
};

/// Long enough for the renames of one rotation to be over.
const SECOND_LOOK: Duration = Duration::from_millis(50);
/// How long a file is still followed in silence after it was renamed to something that `path` does not cover.
const STRAY_TIME: Duration = Duration::from_secs(300);

pub struct Scanner {
    paths: Vec<Location>,
    patterns: Vec<Pattern>,
    format: InputFormat,
    task: Task,
}

#[derive(Default)]
pub struct News {
    pub moves: Vec<Chunk>,
    pub forgotten: Vec<String>,
}

impl Scanner {
    pub fn new(paths: &[Location], format: &InputFormat, task: &Task) -> Result<Self, Fault> {
        if let Some(other) = paths.iter().find(|it| it.is_stream() || it.real_path().is_ok_and(|path| path.is_dir())) {
            let path = other.path.display();
            return Err(Fault::fatal(format!(
                "{path} is not a regular file; to follow a folder, end `path` with `/*`"
            )));
        }
        let patterns = paths.iter().map(Pattern::new).collect::<Result<_, _>>()?;
        Ok(Self { paths: paths.to_vec(), patterns, format: format.clone(), task: task.clone() })
    }

    pub fn location(&self, name: &str) -> Location {
        self.paths[0].at(name)
    }

    pub fn open(&self, name: &str) -> Result<Reader, Fault> {
        Reader::open(&self.location(name), name.to_owned(), &self.format, &self.task.memory)
    }

    /// Whether a stored position may still be of use. It is not if its file is no longer granted.
    pub fn covers(&self, name: &str) -> bool {
        self.location(name).real_path().is_ok()
    }

    fn list(&self) -> Result<Files, Fault> {
        let mut listed = Files::new();
        self.patterns.iter().try_for_each(|pattern| pattern.list(true, &mut listed))?;
        // What a link leads to is rotated beside itself, and under its own name.
        let targets = Vec::from_iter(listed.iter().filter(|(_, it)| it.is_linked).map(|(name, _)| self.location(name)));
        targets.iter().try_for_each(|target| Pattern::new(target)?.list(true, &mut listed))?;
        Ok(listed)
    }

    pub fn scan(&self, files: &mut Vec<Followed>, is_first: bool) -> Result<News, Fault> {
        let mut search = Search::new(self, self.list()?);
        let mut found = search.locate(files)?;
        if files.iter().zip(&found).any(|(file, found)| !file.is_gone && *found == Whereabouts::Unknown) {
            thread::sleep(SECOND_LOOK);
            search = Search::new(self, self.list()?);
            found = search.locate(files)?;
        }
        if is_first && search.listed.is_empty() {
            self.warn(&format!("{} has no file yet; waiting for one", self.paths[0].path.display()));
        }
        let is_first_run = is_first && files.is_empty();
        let (mut names, mut news) =
            (files.iter().map(|file| file.name.clone()).collect::<BTreeSet<_>>(), News::default());
        for (mut file, found) in std::mem::take(files).into_iter().zip(found) {
            let before = (file.name.clone(), file.bookmark.identity);
            if self.settle(&mut file, found, &search.listed, &names) {
                news.moves.extend(
                    (before != (file.name.clone(), file.bookmark.identity)).then(|| file.bookmark.chunk(&file.name)),
                );
                files.push(file);
            }
        }
        let mut identities: HashSet<_> = files.iter().map(|file| file.bookmark.identity).collect();
        for (name, listed) in search.listed.iter().filter(|(name, _)| !search.is_claimed(name)) {
            let mut bookmark = Bookmark::at_start(listed.stamp);
            let is_history = is_first_run && listed.naming == Naming::Rotated;
            let is_input = is_history || (listed.naming != Naming::Stray && !self.is_copy(name, files, &search)?);
            if !is_input || !identities.insert(bookmark.identity) {
                continue;
            }
            if is_history {
                let note = format!("{name} is left out, as it was rotated before this spout had read anything");
                self.task.log.write(Level::Info, self.task.index, &note);
                let start = Mark::of(&search.first_bytes(name)?.unwrap_or_default());
                bookmark = Bookmark { start, unread_bytes: 0, rest: Rest::PassedOver, ..bookmark };
            }
            news.moves.push(bookmark.chunk(name));
            files.push(Followed::new(name.clone(), bookmark));
            files.last_mut().into_iter().for_each(|file| place(file, &search.listed));
        }
        if files.len() > 2 * MAX_FILES {
            return Err(Fault::fatal(format!("more than {} files are being followed; narrow `path`", 2 * MAX_FILES)));
        }
        files.iter().for_each(|file| _ = names.remove(&file.name));
        news.forgotten.extend(names);
        Ok(news)
    }

    /// Says whether the file is still to be followed.
    fn settle(&self, file: &mut Followed, found: Whereabouts, listed: &Files, names: &BTreeSet<String>) -> bool {
        let is_cut_short = matches!(found, Whereabouts::CutShortAt(_));
        let (Whereabouts::At(name) | Whereabouts::CutShortAt(name)) = found else {
            return self.lose(file, listed, names);
        };
        let entry = listed[&name];
        if entry.stamp.identity != file.bookmark.identity {
            file.bookmark.identity = entry.stamp.identity;
            file.close();
        }
        if is_cut_short {
            file.bookmark.rest = Rest::PassedOver;
        }
        // It is where it was, so `path` has changed, or a link has. It gets no time to grow.
        file.is_leaving |= file.stamp.is_none() && name == file.name && entry.naming == Naming::Stray;
        let has_left = file.is_leaving && file.stamp.is_some() && !file.has_unread();
        if name != file.name {
            file.rename(name);
        }
        place(file, listed);
        if file.tell_silence() {
            self.warn(&format!(
                "{} ends in the middle of a record, which waits for its end, such as a newline",
                file.name
            ));
        }
        entry.naming != Naming::Stray || !(has_left || (file.is_done() && entry.stamp.is_older_than(STRAY_TIME)))
    }

    /// A file that was deleted, or moved to another folder, is read to its end if it is open.
    fn lose(&self, file: &mut Followed, listed: &Files, names: &BTreeSet<String>) -> bool {
        let open = file.reader.as_ref().filter(|reader| {
            reader.is_gzip() || Trail::find(reader.file(), file.bookmark.mark).is_ok_and(|trail| trail.is_some())
        });
        if let Some(metadata) = open.and_then(|reader| reader.file().metadata().ok()) {
            let mut name = file.name.clone();
            while !file.is_gone && (names.contains(&name) || listed.contains_key(&name)) {
                name.push_str(" (deleted)");
            }
            if !std::mem::replace(&mut file.is_gone, true) {
                file.rename(name);
            }
            (file.stamp, file.is_live) = (Some(Stamp::of(&metadata)), false);
            return !file.is_done();
        }
        let (name, Bookmark { mark, unread_bytes, rest, .. }) = (&file.name, file.bookmark);
        let is_replaced = listed.contains_key(name) && unrotated(name).is_none();
        // A file of which nothing was read cannot be known again, and is read as a new one under its rotated name.
        let is_rotated = mark.bytes == 0 && listed.keys().any(|it| unrotated(it) == Some(family(name)));
        if rest == Rest::Wanted && !is_rotated && (is_replaced || unread_bytes > 0) {
            self.warn(&format!(
                "{name} was truncated, replaced or deleted after {} bytes were read, and no copy of it is in {}; \
                 anything after those bytes is lost, and a new file of that name is read from its start",
                mark.bytes,
                Path::new(name).parent().unwrap_or(Path::new("/")).display()
            ));
        }
        false
    }

    /// Whether a new file is a copy that is being made of a followed one, whose place it will take.
    fn is_copy(&self, name: &str, files: &[Followed], search: &Search<'_>) -> Result<bool, Fault> {
        let sources = [unrotated(name), name.strip_suffix(".gz")];
        let originals = files.iter().filter(|_| sources != [None; 2]).filter(|it| sources.contains(&Some(&it.name)));
        for original in originals {
            let (Some(copy), Some(start)) = (search.first_bytes(name)?, search.first_bytes(&original.name)?) else {
                return Ok(true);
            };
            // The second is for an original that has been truncated during this very scan.
            if start.starts_with(&copy) || !original.bookmark.start.is_start_of(&start) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn warn(&self, message: &str) {
        self.task.log.write(Level::Warn, self.task.index, message);
    }
}

fn family(name: &str) -> &str {
    unrotated(name).unwrap_or(name)
}

/// Some programs write straight to a name such as `app.log.2024-03-01`, and have no `app.log`.
fn is_latest_day(name: &str, family: &str, listed: &Files) -> bool {
    let is_dated = name[family.len()..].bytes().filter(u8::is_ascii_digit).count() >= "20240301".len();
    let next = listed.range::<str, _>((Bound::Excluded(name), Bound::Unbounded)).next();
    let is_last = next.is_none_or(|(next, _)| unrotated(next) != Some(family));
    is_dated && is_last && !name.ends_with(".gz") && !listed.contains_key(family)
}

fn place(file: &mut Followed, listed: &Files) {
    let entry = listed[&file.name];
    let is_named = entry.naming == Naming::Named;
    // A name such as `part-1` is a rotated one only beside a `part`, but `app.log.1` is one by itself.
    let is_log = |family: &str| listed.contains_key(family) || Path::new(family).extension().is_some();
    let family = unrotated(&file.name).filter(|&family| !is_named || is_log(family));
    (file.stamp, file.is_live) =
        (Some(entry.stamp), is_named && family.is_none_or(|it| is_latest_day(&file.name, it, listed)));
    if is_named || family.is_some() {
        family.unwrap_or(&file.name).clone_into(&mut file.family);
    }
}
