//! Opens a tenant's files, inside its grants. Everything here blocks.
//!
//! A path is first resolved to a real one, which decides whether it is granted. That is then opened a
//! folder at a time, following no link, so a link that is swapped in between can only make it fail.

use std::{
    ffi::OsStr,
    fs::File,
    io::{self, ErrorKind},
    path::{Component, Path, PathBuf},
};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::{
    ambient_authority,
    fs::{Dir, OpenOptions},
};

use crate::{Access, Grants};

const MAX_PATH_BYTES: usize = 4096;

/// A real path inside a granted folder.
pub struct Granted<'g> {
    pub path: PathBuf,
    folder: &'g Path,
    access: Access,
}

impl<'g> Granted<'g> {
    /// The refusal is the same whatever is at the path, so it tells nothing of what lies outside.
    pub fn find(grants: &'g Grants, written: &Path, access: Access) -> Result<Self, String> {
        if written.as_os_str().len() > MAX_PATH_BYTES {
            return Err(format!("a path may have at most {MAX_PATH_BYTES} bytes"));
        }
        let tidy = without_dots(written);
        let path = real(&tidy);
        let covers = |(folder, most): &&(PathBuf, Access)| access <= *most && path.starts_with(folder);
        match grants.folders.iter().find(covers).filter(|_| !path.starts_with(&grants.forbidden)) {
            Some((folder, _)) => Ok(Self { path, folder, access }),
            None => Err(refusal(grants, &tidy, access)),
        }
    }

    /// For writing, it makes the file and its folders, and makes their names durable.
    pub fn open(&self) -> io::Result<File> {
        let (Some(parent), Some(name)) = (self.path.parent(), self.path.file_name()) else { return Err(not_a_file()) };
        let is_writing = self.access == Access::Write;
        let folder = self.walk(parent)?;
        // Opening a device can have effects of its own.
        let existing = folder.symlink_metadata(name).ok();
        if self.path == self.folder || existing.as_ref().is_some_and(|it| !it.is_file()) {
            return Err(not_a_file());
        }
        let mut options = OpenOptions::new();
        options.read(true).append(is_writing).create(is_writing).follow(FollowSymlinks::No).nonblock(true);
        let file = folder.open_with(name, &options)?.into_std();
        if !file.metadata()?.is_file() {
            return Err(not_a_file());
        }
        if existing.is_none() {
            sync(&folder)?;
        }
        Ok(file)
    }

    pub fn open_folder(&self) -> io::Result<Dir> {
        self.walk(&self.path)
    }

    fn walk(&self, to: &Path) -> io::Result<Dir> {
        let (mut folder, mut reached) = (Dir::open_ambient_dir("/", ambient_authority())?, PathBuf::from("/"));
        for step in to.iter().skip(1) {
            if self.access == Access::Write && reached.starts_with(self.folder) {
                create_folder(&folder, step)?;
            }
            folder = folder.open_dir_nofollow(step)?;
            reached.push(step);
        }
        Ok(folder)
    }
}

/// Takes `..` by its spelling, as the system would otherwise look into folders that are not granted.
fn without_dots(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::from("/");
    for component in path.components() {
        match component {
            Component::Normal(name) => tidy.push(name),
            Component::ParentDir => _ = tidy.pop(),
            Component::RootDir | Component::CurDir | Component::Prefix(_) => {}
        }
    }
    tidy
}

/// Follows the links in as much of the path as exists.
fn real(path: &Path) -> PathBuf {
    let resolve = |start: &Path| {
        let (real, rest) = (start.canonicalize().ok()?, path.strip_prefix(start).ok()?);
        Some(real.iter().chain(rest).collect())
    };
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.to_owned())
}

fn refusal(grants: &Grants, path: &Path, access: Access) -> String {
    let (tenant, shown) = (&grants.tenant, path.display());
    let verb = if access == Access::Write { "write" } else { "read" };
    if grants.folders.iter().any(|(folder, most)| access <= *most && path.starts_with(folder)) {
        return format!(
            "{shown} leads out of the folders that the tenant `{tenant}` may {verb}; look for a symbolic link"
        );
    }
    format!(
        "the tenant `{tenant}` may not {verb} {shown} on the server; ask its admin for \
         `arashi tenant update {tenant} --allow-{verb} {}`",
        path.parent().unwrap_or(path).display()
    )
}

fn create_folder(parent: &Dir, name: &OsStr) -> io::Result<()> {
    match parent.create_dir(name) {
        Ok(()) => sync(parent),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        Err(error) => Err(error),
    }
}

pub fn sync(folder: &Dir) -> io::Result<()> {
    // The folder's own handle may be good only for finding names.
    folder.open(".")?.sync_all()
}

fn not_a_file() -> io::Error {
    io::Error::other("it is a folder, a pipe, a device or a broken link; on a server `path` must be a regular file")
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::symlink, sync::Arc};

    use super::*;

    #[test]
    fn a_link_swapped_in_after_the_check_is_not_followed() {
        for (swapped, target) in [("mine", "other"), ("mine/in", "other/in"), ("mine/in/file", "other/in/file")] {
            let root = tempfile::tempdir().unwrap();
            let at = |name: &str| root.path().canonicalize().unwrap().join(name);
            for owner in ["mine", "other"] {
                fs::create_dir_all(at(owner).join("in")).unwrap();
                fs::write(at(owner).join("in/file"), owner).unwrap();
            }
            let (folders, open_files) = (vec![(at("mine"), Access::Write)], Arc::new(tokio::sync::Semaphore::new(0)));
            let hosts = arashi_outbound::Hosts::any();
            let grants = Grants { tenant: "a".into(), folders, hosts, forbidden: at("mine/data"), open_files };
            assert!(Granted::find(&grants, &at("mine/data/file"), Access::Read).is_err());
            let find = |access| Granted::find(&grants, &at("mine/in/file"), access);
            let checked = [Access::Read, Access::Write].map(|access| find(access).unwrap());
            assert!(checked.iter().all(|file| file.open().is_ok()));

            fs::rename(at(swapped), at("moved")).unwrap();
            symlink(at(target), at(swapped)).unwrap();
            assert!(checked.iter().all(|file| file.open().is_err()), "{swapped}");
            assert!(find(Access::Read).is_err(), "{swapped}");
        }
    }
}
