//! Compiled code on disk, named by what it was compiled from and for.
//!
//! A file is a checksum, the cost of an instance, and then native code. Whatever goes wrong with one,
//! it counts as missing, and the component is compiled again.

use std::{
    fs::{self, DirBuilder, File},
    hash::Hash,
    io::{Read, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use sha2::{Digest, Sha256};
use wasmtime::{Engine, component::Component};
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use crate::bookkeeping;

const MAX_CACHE_BYTES: u64 = 1 << 30;
const SUFFIX: &str = ".compiled";

pub struct Compiled {
    pub component: Component,
    /// For each instance.
    pub bookkeeping_bytes: usize,
}

impl Compiled {
    pub fn new(engine: &Engine, wasm: &[u8]) -> wasmtime::Result<Self> {
        let component = Component::from_binary(engine, wasm)?;
        Ok(Self { component, bookkeeping_bytes: bookkeeping::bytes_per_instance(wasm)? })
    }
}

/// The SHA-256 of a component, in lowercase hexadecimal.
pub fn hash(wasm: &[u8]) -> String {
    Sha256::digest(wasm).iter().map(|byte| format!("{byte:02x}")).collect()
}

#[derive(Clone)]
pub struct Cache {
    folder: PathBuf,
    max_bytes: u64,
}

impl Cache {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, max_bytes: MAX_CACHE_BYTES }
    }

    pub fn get_or_compile(&self, engine: &Engine, wasm: &[u8]) -> wasmtime::Result<Compiled> {
        let path = self.path(engine, &hash(wasm));
        if let Some(compiled) = read(engine, &path) {
            return Ok(compiled);
        }
        let compiled = Compiled::new(engine, wasm)?;
        if let Err(error) = self.write(&path, &compiled) {
            tracing::warn!("compiled code cannot be kept in {}, so starts are slow: {error}", self.folder.display());
        }
        Ok(compiled)
    }

    pub fn path(&self, engine: &Engine, hash: &str) -> PathBuf {
        let mut settings = Xxh3::new();
        (env!("CARGO_PKG_VERSION"), engine.precompile_compatibility_hash()).hash(&mut settings);
        self.folder.join(format!("{hash}-{:016x}{SUFFIX}", settings.digest()))
    }

    pub fn write(&self, path: &Path, compiled: &Compiled) -> anyhow::Result<()> {
        let (cost, code) = ((compiled.bookkeeping_bytes as u64).to_le_bytes(), compiled.component.serialize()?);
        let mut checksum = Xxh3::new();
        checksum.update(&cost);
        checksum.update(&code);
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        self.shrink_to(self.max_bytes.saturating_sub(code.len() as u64))?;
        // With the suffix, one that a killed process leaves behind is evicted in its turn.
        let mut file = tempfile::Builder::new().suffix(SUFFIX).tempfile_in(&self.folder)?;
        [&checksum.digest128().to_le_bytes()[..], &cost, &code]
            .into_iter()
            .try_for_each(|part| file.write_all(part))?;
        file.persist(path)?;
        Ok(())
    }

    /// Removes the files that were used longest ago.
    fn shrink_to(&self, max_bytes: u64) -> std::io::Result<()> {
        let mut files: Vec<_> = fs::read_dir(&self.folder)?
            .flatten()
            .filter(|entry| entry.file_name().to_string_lossy().ends_with(SUFFIX))
            .filter_map(|entry| {
                let metadata = entry.metadata().ok()?;
                Some((metadata.modified().ok()?, metadata.len(), entry.path()))
            })
            .collect();
        files.sort();
        let mut total = 0;
        for (_, bytes, path) in files.into_iter().rev() {
            total += bytes;
            if total > max_bytes {
                // Another process may have got there first.
                fs::remove_file(path).ok();
            }
        }
        Ok(())
    }
}

#[expect(unsafe_code, reason = "wasmtime cannot check native code")]
pub fn read(engine: &Engine, path: &Path) -> Option<Compiled> {
    let (mut file, mut bytes) = (File::open(path).ok()?, Vec::new());
    file.read_to_end(&mut bytes).ok()?;
    let (checksum, checked) = bytes.split_first_chunk()?;
    if u128::from_le_bytes(*checksum) != xxh3_128(checked) {
        return None;
    }
    let (cost, code) = checked.split_first_chunk()?;
    file.set_modified(SystemTime::now()).ok();
    // SAFETY: `Cache::write` put these bytes in a folder of this user's, and the checksum shows that they are whole.
    let component = unsafe { Component::deserialize(engine, code) }.ok()?;
    Some(Compiled { component, bookkeeping_bytes: u64::from_le_bytes(*cost) as usize })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sandbox::tests::EMPTY_COMPONENT;

    /// Components that differ only in a custom section.
    fn component(mark: u8) -> Vec<u8> {
        [EMPTY_COMPONENT, &[0, 3, 1, b'x', mark]].concat()
    }

    #[test]
    fn damage_is_noticed_and_repaired() {
        let (folder, engine) = (tempfile::tempdir().unwrap(), Engine::default());
        let cache = Cache::new(folder.path().join("new"));
        let path = cache.path(&engine, &hash(&component(0)));
        cache.get_or_compile(&engine, &component(0)).unwrap();
        let whole = fs::read(&path).unwrap();
        let mut flipped = whole.clone();
        flipped[whole.len() / 2] ^= 1;
        for damaged in [&flipped[..], &whole[..whole.len() - 1], b""] {
            fs::write(&path, damaged).unwrap();
            assert!(read(&engine, &path).is_none());
            cache.get_or_compile(&engine, &component(0)).unwrap();
            assert!(read(&engine, &path).is_some());
        }
    }

    #[test]
    fn a_folder_that_cannot_be_made_only_costs_time() {
        let file = tempfile::NamedTempFile::new().unwrap();
        assert!(Cache::new(file.path().join("cache")).get_or_compile(&Engine::default(), &component(0)).is_ok());
    }

    #[test]
    fn the_least_recently_used_goes_first() {
        let (folder, engine) = (tempfile::tempdir().unwrap(), Engine::default());
        let mut cache = Cache::new(folder.path().to_owned());
        let paths = [0, 1, 2].map(|mark| cache.path(&engine, &hash(&component(mark))));
        for mark in [0, 1] {
            cache.get_or_compile(&engine, &component(mark)).unwrap();
            File::open(&paths[usize::from(mark)]).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        cache.max_bytes = fs::metadata(&paths[0]).unwrap().len() * 5 / 2;
        for mark in [0, 2] {
            cache.get_or_compile(&engine, &component(mark)).unwrap();
        }
        assert_eq!(paths.map(|path| path.exists()), [true, false, true]);
    }
}
