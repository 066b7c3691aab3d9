//! What all nodes must agree on about tenants. It is kept in the vault, and each node has a mirror of that.

mod duties;
mod mirror;
mod record;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;

pub use self::{
    duties::{await_restarts, take_up_duties},
    mirror::Mirror,
    record::{Conflicts, Record, Version},
};
