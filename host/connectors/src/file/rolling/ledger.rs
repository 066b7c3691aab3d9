//! What the rolled files hold. It is stored in two slots by turns, so a write that is torn leaves the other.

use std::{fs::File, io, os::unix::fs::FileExt};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::position;

const SLOT_BYTES: usize = 64 << 10;
/// Every run without a data folder has new ones, so the oldest are dropped.
const MAX_SERIES: usize = 2048;

#[derive(Default, Serialize, Deserialize)]
pub struct Ledger {
    generation: u64,
    /// The number of the file that is being written, and its length without its closing.
    pub number: u64,
    pub bytes: u64,
    /// When its first row was written, in microseconds since 1970.
    pub begun_at: i64,
    /// A hash of the opening of that file, which says whether more rows of this kind fit in it.
    pub opening: u64,
    pub closing: Vec<u8>,
    /// By a hash of each series' name. The last to be used is last.
    series: Vec<(u64, Mark)>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Mark {
    /// The first row that is not written.
    pub next: u64,
    /// The engine has committed the delivery of the rows before this. Only an older data folder offers them again.
    pub settled: u64,
}

impl Ledger {
    pub fn read(file: &File) -> io::Result<Option<Self>> {
        let mut newest: Option<Self> = None;
        for offset in [0, SLOT_BYTES as u64] {
            let mut slot = vec![0; SLOT_BYTES];
            file.read_at(&mut slot, offset)?;
            let Some((hash, stored)) = postcard::from_bytes::<(u64, &[u8])>(&slot).ok() else { continue };
            if hash == xxh3_64(stored) {
                let newer = |_| io::Error::other("its ledger was written by a newer Arashi");
                let ledger: Self = position::decode(stored).map_err(newer)?;
                newest = newest.filter(|it| it.generation > ledger.generation).or(Some(ledger));
            }
        }
        Ok(newest)
    }

    /// The caller syncs the file before it writes again.
    pub fn write(&mut self, file: &File) -> io::Result<()> {
        let generation = self.generation;
        self.generation = generation.wrapping_add(1);
        let stored = position::encode(self);
        let slot = postcard::to_extend(&(xxh3_64(&stored), &stored[..]), Vec::new()).map_err(io::Error::other)?;
        file.write_all_at(&slot, self.generation % 2 * SLOT_BYTES as u64).inspect_err(|_| self.generation = generation)
    }

    pub fn mark(&mut self, series: &str) -> &mut Mark {
        let hash = xxh3_64(series.as_bytes());
        let known = self.series.iter().rposition(|&(it, _)| it == hash).map(|index| self.series.remove(index));
        self.series.drain(..self.series.len().saturating_sub(MAX_SERIES - 1));
        &mut self.series.push_mut(known.unwrap_or((hash, Mark::default()))).1
    }
}
