//! Backups of running topologies, and restoring them. Both stream, in bounded memory.

mod format;
mod journal;
mod reader;
mod restore;
mod save;
mod settings;
mod work;
mod writer;

pub use self::{
    journal::Journals,
    restore::{Target, restore},
    save::Backup,
};
