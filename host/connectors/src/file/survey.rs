//! What a spout that does not follow has to read, and which task reads what. Everything here blocks.

use std::{
    collections::{BTreeMap, VecDeque},
    fs,
    sync::Arc,
};

use arashi_model::{Fault, Positions, Task};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    Location,
    bookmark::Bookmark,
    input,
    listing::{Files, MAX_FILES, Pattern},
    parts::{self, Landmarks},
    reader::unreadable,
};
use crate::format::InputFormat;

/// Made once for all the tasks, so that they agree even while files appear and grow.
#[derive(Default)]
pub struct Survey {
    files: Vec<Arc<Found>>,
    /// Partitions of files that are no longer input, once there are too many to keep.
    pub obsolete: Vec<String>,
}

pub struct Found {
    pub location: Location,
    pub name: String,
    length: u64,
    /// Its first part goes to this task, modulo their number. It does not depend on what else a pattern matches.
    turn: usize,
    /// If it is split.
    pub landmarks: Option<Landmarks>,
    /// The start of the last part that has a position.
    last_begun: u64,
}

/// A file, or a part of one.
pub struct Share {
    pub file: Arc<Found>,
    pub partition: String,
    pub bookmark: Option<Bookmark>,
    pub start: u64,
    pub limit: u64,
}

impl Share {
    pub fn unread_bytes(&self) -> u64 {
        self.limit.min(self.file.length).saturating_sub(self.bookmark.map_or(self.start, |it| it.mark.bytes))
    }
}

impl Survey {
    pub fn take(paths: &[Location], format: &InputFormat, tasks: usize, positions: &Positions) -> Result<Self, Fault> {
        let mut files = find(paths)?;
        let mut begun: BTreeMap<&str, Vec<(u64, &String)>> = BTreeMap::new();
        for partition in positions.keys() {
            let (file, start) = parts::parse(partition).unwrap_or((partition, 0));
            begun.entry(file).or_default().push((start, partition));
        }
        let fair_bytes = files.values().map(|file| file.length).sum::<u64>() / tasks as u64;
        for file in files.values_mut() {
            let begun = begun.remove(file.name.as_str()).unwrap_or_default();
            file.last_begun = begun.iter().map(|(start, _)| *start).max().unwrap_or(0);
            let is_large = file.length > fair_bytes + fair_bytes / 2 && parts::boundaries().nth(1) < Some(file.length);
            if file.last_begun > 0 || (is_large && !format.is_whole() && !file.is_gzip()?) {
                let stored = begun.iter().filter_map(|(_, partition)| Bookmark::find(positions, partition).ok()?);
                file.landmarks = Some(Landmarks::new(stored.map(|it| (it.mark.bytes, it.progress))));
            }
        }
        let mut obsolete: Vec<_> = begun.into_values().flatten().map(|(_, partition)| partition.clone()).collect();
        if obsolete.len() < MAX_FILES {
            obsolete.clear();
        }
        Ok(Self { files: files.into_values().map(Arc::new).collect(), obsolete })
    }

    /// For each file, the task's shares of it in order.
    pub fn deal(&self, task: &Task, positions: &Positions) -> Result<Vec<VecDeque<Share>>, Fault> {
        let deal = |file: &Arc<Found>| {
            let (is_split, first) = (file.landmarks.is_some(), Bookmark::find(positions, &file.name)?);
            // The first part may have gone past its end before the file was split.
            let first_reach = first.map_or(0, |bookmark| bookmark.mark.bytes);
            let limits = parts::boundaries().skip(1).map(|limit| if is_split { limit } else { u64::MAX });
            let exists = |&(start, _): &(u64, u64)| start <= file.last_begun || (is_split && start < file.length);
            let mut shares = VecDeque::new();
            for ((start, limit), turn) in parts::boundaries().zip(limits).take_while(exists).zip(file.turn..) {
                if turn % task.count == task.index && (start == 0 || limit > first_reach) {
                    let partition = parts::name(&file.name, start);
                    let (bookmark, start) = (Bookmark::find(positions, &partition)?, start.max(first_reach));
                    shares.push_back(Share { file: file.clone(), partition, bookmark, start, limit });
                }
            }
            Ok(shares)
        };
        self.files.iter().map(deal).collect()
    }
}

fn find(paths: &[Location]) -> Result<BTreeMap<String, Found>, Fault> {
    let (mut files, mut matches) = (BTreeMap::new(), Files::new());
    for (turn, location) in paths.iter().enumerate() {
        let (pattern, shown) = (Pattern::new(location)?, location.path.display());
        if pattern.has_wildcards() {
            let mut own = Files::new();
            pattern.list(false, &mut own)?;
            if own.is_empty() {
                return Err(Fault::fatal(format!("{shown} matches no file; check the spout's `path`")));
            }
            matches.append(&mut own);
        } else if location.is_stream() {
            return Err(Fault::fatal(format!("{shown} is a pipe or a device; give it a spout of its own")));
        } else {
            let name = location.real_path().map_err(Fault::fatal)?.display().to_string();
            let length = fs::metadata(&name).map_or(0, |metadata| metadata.len());
            if files.insert(name.clone(), Found::new(location.clone(), name.clone(), length, turn)).is_some() {
                return Err(Fault::fatal(format!("{name} is listed twice, once as {shown}; remove one")));
            }
        }
        if matches.len() > MAX_FILES {
            return Err(Fault::fatal(format!("`path` names more than {MAX_FILES} files; narrow it")));
        }
    }
    for (name, listed) in matches {
        let turn = xxh3_64(name.as_bytes()) as u32 as usize;
        files.entry(name.clone()).or_insert_with(|| Found::new(paths[0].at(&name), name, listed.stamp.length, turn));
    }
    Ok(files)
}

impl Found {
    fn new(location: Location, name: String, length: u64, turn: usize) -> Self {
        Self { location, name, length, turn, landmarks: None, last_begun: 0 }
    }

    fn is_gzip(&self) -> Result<bool, Fault> {
        let failed = |error| unreadable(&self.name, &error);
        input::is_gzip(&self.location.open(failed)?).map_err(failed)
    }
}
