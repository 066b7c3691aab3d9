//! Whose rights a connector acts with.

use std::{
    fs::File,
    path::{Path, PathBuf},
    sync::Arc,
};

use arashi_outbound::Hosts;
use cap_fs_ext::DirExt;
use cap_std::{ambient_authority, fs::Dir};
use tokio::sync::Semaphore;

use crate::file::Location;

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

    /// Has a place for each file that may be open.
    pub fn open_files(&self) -> Arc<Semaphore> {
        match self {
            Self::User => Arc::new(Semaphore::new(MAX_OPEN_FILES)),
            Self::Tenant(grants) => grants.open_files.clone(),
        }
    }

    /// The real path of a folder, if all that is in it may be read. Blocks.
    pub fn real_folder(&self, path: &Path) -> Result<PathBuf, String> {
        let real = Location { path: path.to_owned(), access: Access::Read, authority: self.clone() }.real_path();
        let Self::Tenant(grants) = self else { return real };
        real.ok().filter(|real| !grants.forbidden.starts_with(real)).ok_or_else(|| {
            let (tenant, path) = (&grants.tenant, path.display());
            format!(
                "the tenant `{tenant}` may not read the folder {path} on the server; ask its admin for \
                 `arashi tenant update {tenant} --allow-read {path}`"
            )
        })
    }

    /// It follows no link once the path is checked, so one that is swapped in can only make it fail. Blocks.
    pub fn open_folder(&self, path: &Path) -> Result<File, String> {
        let real = self.real_folder(path)?;
        let root = Dir::open_ambient_dir("/", ambient_authority());
        let folder = real.iter().skip(1).fold(root, |folder, step| folder?.open_dir_nofollow(step));
        folder.map(Dir::into_std_file).map_err(|error| format!("cannot open the folder {}: {error}", path.display()))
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
