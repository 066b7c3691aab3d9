//! Several servers as one, on NATS JetStream.
//!
//! A [`Node`] is one of them: it holds a lease, and talks to the others. All that they keep is in the [`Vault`], where
//! each topology has a commit log. A [`ReplicatedStore`] leads or follows one.

mod calls;
mod log;
mod members;
mod nats;
mod node;
mod seal;
mod shuffle;
mod tunnel;
mod vault;

pub use arashi_outbound::TlsOptions;

pub use self::{
    log::{ReplicatedStore, tells_of_damaged_log},
    members::{Applicant, Member, NodeId, Presence},
    nats::{Login, Nats, Options},
    node::Node,
    seal::Seal,
    tunnel::Tunnel,
    vault::{
        Vault,
        memory::{Faults, MemoryNats, Stored},
        records::{Change, Entry, Swapped},
    },
};
