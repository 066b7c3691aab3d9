//! Whose rights a connector acts with.

use std::{path::PathBuf, sync::Arc};

use arashi_outbound::Hosts;
use tokio::sync::Semaphore;

#[derive(Clone)]
pub enum Authority {
    /// The topology is the user's own, and may do whatever the process can.
    User,
    /// The process is shared, and the topology may reach only what its tenant was granted.
    Tenant(Arc<Grants>),
}

impl Authority {
    /// The only way to another host.
    pub fn hosts(&self) -> Hosts {
        match self {
            Self::User => Hosts::any(),
            Self::Tenant(grants) => grants.hosts.clone(),
        }
    }
}

pub struct Grants {
    pub tenant: String,
    /// Real paths. One that has come to lead through a symbolic link grants nothing.
    pub folders: Vec<(PathBuf, Access)>,
    pub hosts: Hosts,
    /// The real path of a folder that no grant reaches into.
    pub forbidden: PathBuf,
    /// Shared by all of the tenant's topologies, and made with [`MAX_OPEN_FILES`].
    pub open_files: Arc<Semaphore>,
}

pub const MAX_OPEN_FILES: usize = 2048;

/// Writing includes reading.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Read,
    Write,
}
