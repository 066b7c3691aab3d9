//! A file that a config names, and the only way to open it. Everything here blocks.

use std::{
    fs::{self, File},
    io,
    ops::Deref,
    path::{Path, PathBuf},
};

use arashi_model::Fault;
use cap_std::{ambient_authority, fs::Dir};
use tokio::sync::OwnedSemaphorePermit;

use super::granted::Granted;
use crate::{Access, Authority, MAX_OPEN_FILES};

#[derive(Clone)]
pub struct Location {
    pub path: PathBuf,
    pub access: Access,
    pub authority: Authority,
}

pub struct OpenFile {
    file: File,
    /// One of a tenant's open files.
    _place: Option<OwnedSemaphorePermit>,
}

impl Deref for OpenFile {
    type Target = File;

    fn deref(&self) -> &File {
        &self.file
    }
}

impl Location {
    /// Another path, with the same rights.
    pub fn at(&self, path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), access: self.access, authority: self.authority.clone() }
    }

    /// The file's real path, which is the same however it is spelt. Fails if it is not granted.
    pub fn real_path(&self) -> Result<PathBuf, String> {
        match &self.authority {
            // A pipe such as /dev/fd/63 has none, and a missing file is reported when it is opened.
            Authority::User => Ok(self.path.canonicalize().unwrap_or_else(|_| self.path.clone())),
            Authority::Tenant(grants) => Ok(Granted::find(grants, &self.path, self.access)?.path),
        }
    }

    /// Whether it is a pipe or a device, which only the user's own topology may wait on.
    pub fn is_stream(&self) -> bool {
        matches!(self.authority, Authority::User)
            && fs::metadata(&self.path).is_ok_and(|it| !it.is_file() && !it.is_dir())
    }

    /// Opens a regular file: to read it, or also to append to it, making it if need be.
    pub fn open(&self, failed: impl Fn(io::Error) -> Fault) -> Result<OpenFile, Fault> {
        let Authority::Tenant(grants) = &self.authority else {
            let file = if self.access == Access::Write { create(&self.path) } else { File::open(&self.path) };
            return Ok(OpenFile { file: file.map_err(failed)?, _place: None });
        };
        let place = self.take_places(1)?;
        let granted = Granted::find(grants, &self.path, self.access).map_err(Fault::fatal)?;
        Ok(OpenFile { file: granted.open().map_err(failed)?, _place: place })
    }

    /// Opens it as a folder: to list it, or also to write in it, making it if need be.
    pub fn open_folder(&self) -> io::Result<Dir> {
        let Authority::Tenant(grants) = &self.authority else {
            if self.access == Access::Write {
                with_folders(&self.path, || fs::create_dir_all(&self.path))?;
            }
            return Dir::open_ambient_dir(&self.path, ambient_authority());
        };
        Granted::find(grants, &self.path, self.access).map_err(io::Error::other)?.open_folder()
    }

    /// Counts some files as open, if they are a tenant's.
    pub fn take_places(&self, files: u32) -> Result<Option<OwnedSemaphorePermit>, Fault> {
        let Authority::Tenant(grants) = &self.authority else { return Ok(None) };
        grants.open_files.clone().try_acquire_many_owned(files).map(Some).map_err(|_| {
            Fault::unavailable(format!(
                "the tenant has {MAX_OPEN_FILES} files open, which is the limit; use fewer at once"
            ))
        })
    }
}

fn create(path: &Path) -> io::Result<File> {
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_dir() => return Err(io::Error::other("it is a folder; set `path` to a file")),
        Ok(metadata) if !metadata.is_file() => {
            return Err(io::Error::other("it is a pipe or a device; use the `stdout` or `discard` sink"));
        }
        _ => {}
    }
    with_folders(path, || File::options().read(true).append(true).create(true).open(path))
}

/// Makes the folders above `path`, then calls `make`, and makes every new name durable.
fn with_folders<T>(path: &Path, make: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let new_names = path.ancestors().take_while(|name| !name.exists()).count();
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let made = make()?;
    for folder in path.ancestors().skip(1).take(new_names) {
        File::open(folder)?.sync_all()?;
    }
    Ok(made)
}
