//! Whose rights a connector acts with.

use std::{path::PathBuf, sync::Arc};

use tokio::sync::Semaphore;

#[derive(Clone)]
pub enum Authority {
    /// The topology is the user's own, and may do whatever the process can.
    User,
    /// The process is shared, and the topology may reach only what its tenant was granted.
    Tenant(Arc<Grants>),
}

pub struct Grants {
    pub tenant: String,
    /// Real paths. One that has come to lead through a symbolic link grants nothing.
    pub folders: Vec<(PathBuf, Access)>,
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
