//! The name of a tuple tree.

use serde::{Deserialize, Serialize};

/// A row of a numbered batch, and how many times it has been sent again. So a late ack from an
/// earlier attempt names a tree that no longer exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Root(u64);

impl Root {
    pub const MAX_ROWS: usize = 1 << 24;
    /// The row belongs to no tree.
    pub const NONE: Self = Self::new(0, 0, 0);
    /// The row will be the root of a new tree when it is emitted.
    pub const NEW: Self = Self::new(0, 1, 0);

    pub const fn new(batch: u32, row: u32, generation: u8) -> Self {
        Self((batch as u64) << 32 | (row as u64) << 8 | generation as u64)
    }

    #[inline]
    pub fn batch(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline]
    pub fn row(self) -> usize {
        (self.0 as u32 >> 8) as usize
    }

    #[inline]
    pub fn generation(self) -> u8 {
        self.0 as u8
    }

    pub fn is_tree(self) -> bool {
        self.batch() != 0
    }

    pub fn is_replay(self) -> bool {
        self.generation() != 0
    }
}

/// Rows that follow one another and have the same root, as those of one parent do.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Stretch {
    pub root: Root,
    pub rows: u32,
}

impl Stretch {
    pub fn pack(roots: &[Root]) -> Vec<Self> {
        roots.chunk_by(Root::eq).map(|same| Self { root: same[0], rows: same.len() as u32 }).collect()
    }

    pub fn unpack(stretches: &[Self]) -> Vec<Root> {
        let mut roots = Vec::with_capacity(stretches.iter().map(|stretch| stretch.rows as usize).sum());
        stretches.iter().for_each(|stretch| roots.resize(roots.len() + stretch.rows as usize, stretch.root));
        roots
    }
}
