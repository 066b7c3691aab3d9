//! The bytes of a stream that have been read and not yet used.

use std::io::{self, Read};

#[derive(Default)]
pub struct Buffer {
    bytes: Vec<u8>,
    start: usize,
}

impl Buffer {
    pub fn pending(&self) -> &[u8] {
        &self.bytes[self.start..]
    }

    /// Its size once it has been fed `max_bytes`. It doubles to grow, and shrinks after a long record.
    pub fn capacity_for(&self, max_bytes: usize) -> usize {
        let (needed, capacity) = (self.pending().len() + max_bytes, self.bytes.capacity());
        if (needed..=needed * 4).contains(&capacity) { capacity } else { needed + self.pending().len() }
    }

    /// Reads up to `max_bytes`, and says how many. What came before an error is kept.
    pub fn feed(&mut self, input: impl Read, max_bytes: usize) -> io::Result<usize> {
        let capacity = self.capacity_for(max_bytes);
        self.bytes.drain(..self.start);
        self.start = 0;
        self.bytes.shrink_to(capacity);
        self.bytes.reserve_exact(capacity - self.bytes.len());
        input.take(max_bytes as u64).read_to_end(&mut self.bytes)
    }

    pub fn consume(&mut self, bytes: usize) -> &[u8] {
        self.start += bytes;
        &self.bytes[self.start - bytes..self.start]
    }
}
