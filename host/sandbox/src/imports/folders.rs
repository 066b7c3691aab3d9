//! Granted folders, through WASI.
//!
//! Three of wasmtime's functions are replaced. Its own would look a folder up by its path again, wait for
//! ever to open a pipe, and keep any number of files and listings open.

use std::{
    fs, io,
    sync::{Arc, Weak},
};

use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsMaybeDirExt, OpenOptionsSyncExt};
use cap_std::fs::{Metadata, OpenOptions};
use tokio::{sync::OwnedSemaphorePermit, task::spawn_blocking};
use wasmtime::{
    Result, StoreContextMut,
    component::{Linker, Resource},
};
use wasmtime_wasi::{
    FsPerms, OpenMode,
    filesystem::{Descriptor, Dir, File, WasiFilesystemView},
    p2::{
        FsResult, ReaddirIterator,
        bindings::filesystem::types::{DescriptorFlags, ErrorCode, HostDescriptor, OpenFlags, PathFlags},
    },
};

use super::Context;

/// The version that wasmtime defines, which serves every 0.2.
const WASI: &str = "0.2.12";
const MAX_OPEN_FILES: usize = 64;
/// Each holds all of its folder's names.
const MAX_LISTINGS: usize = 8;
const MAX_PATH_BYTES: usize = 4096;

/// What one instance has open.
#[derive(Default)]
pub struct OpenFiles {
    /// A stream keeps its file open after the descriptor has gone.
    files: Vec<(Weak<fs::File>, OwnedSemaphorePermit)>,
    listings: Vec<u32>,
}

impl OpenFiles {
    pub fn forget_closed(&mut self) {
        self.files.retain(|(file, _)| file.strong_count() > 0);
    }
}

type Opening = (Resource<Descriptor>, PathFlags, String, OpenFlags, DescriptorFlags);

pub fn add_to_linker(linker: &mut Linker<Context>) -> Result<()> {
    linker.allow_shadowing(true);
    let mut preopens = linker.instance(&format!("wasi:filesystem/preopens@{WASI}"))?;
    preopens.func_wrap("get-directories", |mut store: StoreContextMut<'_, Context>, ()| {
        Ok((store.data_mut().granted_folders()?,))
    })?;
    let mut types = linker.instance(&format!("wasi:filesystem/types@{WASI}"))?;
    types.func_wrap_async("[method]descriptor.open-at", |mut store: StoreContextMut<'_, Context>, opening| {
        Box::new(async move { answer(store.data_mut().open(opening).await) })
    })?;
    types.func_wrap_async(
        "[method]descriptor.read-directory",
        |mut store: StoreContextMut<'_, Context>, (folder,)| {
            Box::new(async move { answer(store.data_mut().list(folder).await) })
        },
    )?;
    linker.allow_shadowing(false);
    Ok(())
}

/// An error with no code is a trap.
fn answer<T>(result: FsResult<T>) -> Result<(Result<T, ErrorCode>,)> {
    match result {
        Ok(value) => Ok((Ok(value),)),
        Err(error) => Ok((Err(error.downcast()?),)),
    }
}

impl Context {
    fn granted_folders(&mut self) -> Result<Vec<(Resource<Descriptor>, String)>> {
        let folders = self.surroundings.reach.iter().flat_map(|reach| &reach.folders).cloned();
        folders.map(|(folder, path)| Ok((self.resources.push(Descriptor::Dir(folder))?, path))).collect()
    }

    async fn open(&mut self, (folder, following, path, how, access): Opening) -> FsResult<Resource<Descriptor>> {
        let Descriptor::Dir(folder) = self.resources.get(&folder)? else { return Err(ErrorCode::NotDirectory.into()) };
        if how.contains(OpenFlags::CREATE)
            || how.contains(OpenFlags::TRUNCATE)
            || access.contains(DescriptorFlags::WRITE)
        {
            return Err(ErrorCode::ReadOnly.into());
        } else if path.len() > MAX_PATH_BYTES {
            return Err(ErrorCode::NameTooLong.into());
        }
        self.open_files.forget_closed();
        let reach = self.surroundings.reach.as_ref().filter(|_| self.open_files.files.len() < MAX_OPEN_FILES);
        let place =
            reach.and_then(|reach| reach.open_files.clone().try_acquire_owned().ok()).ok_or(ErrorCode::Quota)?;
        let (folder, follows) = (folder.dir.clone(), following.contains(PathFlags::SYMLINK_FOLLOW));
        let opened = spawn_blocking(move || open_within(&folder, &path, follows));
        let (descriptor, file) = match opened.await.map_err(io::Error::other)?? {
            (file, true) => {
                let folder = Dir::new(file, FsPerms::ReadOnly, OpenMode::READ, false);
                (Descriptor::Dir(folder.clone()), folder.dir)
            }
            (_, false) if how.contains(OpenFlags::DIRECTORY) => return Err(ErrorCode::NotDirectory.into()),
            (file, false) => {
                let file = File::new(file, FsPerms::ReadOnly, OpenMode::READ, false);
                (Descriptor::File(file.clone()), file.file)
            }
        };
        self.open_files.files.push((Arc::downgrade(&file), place));
        Ok(self.resources.push(descriptor)?)
    }

    async fn list(&mut self, folder: Resource<Descriptor>) -> FsResult<Resource<ReaddirIterator>> {
        let listings = &mut self.open_files.listings;
        listings.retain(|&listing| self.resources.get(&Resource::<ReaddirIterator>::new_borrow(listing)).is_ok());
        if listings.len() == MAX_LISTINGS {
            return Err(ErrorCode::Quota.into());
        }
        let listing = self.filesystem().read_directory(folder).await?;
        self.open_files.listings.push(listing.rep());
        Ok(listing)
    }
}

/// Gives a regular file or a folder, and whether it is a folder. Neither `..` nor a link can lead out.
fn open_within(folder: &fs::File, path: &str, follows: bool) -> io::Result<(fs::File, bool)> {
    let folder = cap_std::fs::Dir::from_std_file(folder.try_clone()?);
    let is_folder = |found: Metadata| match found.is_file() || found.is_dir() || found.is_symlink() {
        true => Ok(found.is_dir()),
        false => Err(io::Error::from(io::ErrorKind::PermissionDenied)),
    };
    // Opening a device can have effects of its own.
    is_folder(if follows { folder.metadata(path) } else { folder.symlink_metadata(path) }?)?;
    let follow = if follows { FollowSymlinks::Yes } else { FollowSymlinks::No };
    let file = folder.open_with(path, OpenOptions::new().read(true).maybe_dir(true).follow(follow).nonblock(true))?;
    let is_folder = is_folder(file.metadata()?)?;
    Ok((file.into_std(), is_folder))
}
