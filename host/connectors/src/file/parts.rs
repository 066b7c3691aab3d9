//! Splits a large file, so that several tasks can read it.
//!
//! The boundaries are the same for every file and any number of tasks, and each part is a partition. A record belongs
//! to the part in which it begins. That place, and its line number, are found by passing over the records before it,
//! which is far quicker than decoding them and is done once for all the tasks.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::reader::{Reader, Trouble};
use crate::format::Progress;

/// These are part of the stored format.
const FIRST_PART_BYTES: u64 = 8 << 20;
const PARTS_OF_ONE_SIZE: u64 = 32;
const INFIX: &str = " (from byte ";

/// Where the parts start. They double in size now and then, so that a terabyte has about 400.
pub fn boundaries() -> impl Iterator<Item = u64> {
    let next = |&start: &u64| {
        let doublings = (start / (FIRST_PART_BYTES * PARTS_OF_ONE_SIZE)).max(1).ilog2();
        start.checked_add(FIRST_PART_BYTES << doublings)
    };
    std::iter::successors(Some(0), next)
}

/// The first has the name of the file, and goes on to its end if the file is never split.
pub fn name(file: &str, start: u64) -> String {
    if start == 0 { file.to_owned() } else { format!("{file}{INFIX}{start})") }
}

/// The file and start of a part other than the first.
pub fn parse(name: &str) -> Option<(&str, u64)> {
    let (file, start) = name.strip_suffix(')')?.rsplit_once(INFIX)?;
    Some((file, start.parse().ok()?))
}

/// For some offsets in one file, the nearest place at or past each from which it is known how to go on.
pub struct Landmarks(Mutex<BTreeMap<u64, (u64, Progress)>>);

impl Landmarks {
    pub fn new(stored: impl IntoIterator<Item = (u64, Progress)>) -> Self {
        let places = [(0, Progress::default())].into_iter().chain(stored);
        Self(Mutex::new(places.map(|place| (place.0, place)).collect()))
    }

    /// Takes a new reader to the first record from `offset` on. Blocks.
    pub fn lead(&self, reader: &mut Reader, offset: u64) -> Result<(), Trouble> {
        reader.find_header(offset)?;
        let mut known = self.0.lock();
        let (from, progress) = known.range(..=offset).next_back().map(|(_, &place)| place).unwrap_or_default();
        reader.jump(from, progress)?;
        for stop in boundaries().skip_while(|&it| it <= from).take_while(|&it| it < offset).chain([offset]) {
            reader.skim_to(stop)?;
            if reader.has_reached(stop) {
                let bookmark = reader.bookmark();
                known.insert(stop, (bookmark.mark.bytes, bookmark.progress));
            }
        }
        Ok(())
    }
}
