//! The name of a tuple tree.

/// A row of a numbered batch, and how many times it has been sent again. So a late ack from an
/// earlier attempt names a tree that no longer exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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
