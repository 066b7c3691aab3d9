//! Connections to other hosts, held to what was granted.
//!
//! Whoever connects asks [`Hosts`] for the addresses, and connects to exactly those. Looking the name
//! up a second time would let its owner answer with another address once the check had passed.

mod connections;
mod grant;
mod hosts;
pub mod http;
mod special;
mod tls;

pub use crate::{
    connections::{Connections, MAX_CONNECTIONS, Slot},
    grant::HostGrant,
    hosts::{Hosts, ReachError, split_host_port},
    tls::{TlsOptions, tls_config},
};
