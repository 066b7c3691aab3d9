//! Backups of running topologies, and restoring them. Both stream, in bounded memory.

mod format;
mod journal;
mod minutes;
mod reader;
mod remote;
mod restore;
mod save;
mod settings;
mod snapshot;
mod work;
mod writer;

pub use self::{
    journal::Journals,
    minutes::{is_committed, undo_abandoned},
    remote::serve_snapshots,
    restore::{Target, restore},
    save::Backup,
};
