//! A whole store as one stream of bytes, for backups. `docs/storage.md` describes the format.

mod check;
mod export;
mod import;

pub use export::Export;
pub use import::Import;

const FORMAT: u32 = 1;
const STAMP_PREFIX: &str = "arashi store, format ";

/// An entry starts with the lengths of its key and value. With both zero, it is the end, and a checksum follows.
const LENGTHS_BYTES: usize = size_of::<u16>() + size_of::<u32>();
const CHECKSUM_BYTES: usize = size_of::<u64>();
