//! Granted folders, through WASI. A plugin that calls none of this imports none of it.

use self::bindings::wasi::filesystem::{
    preopens,
    types::{Descriptor, DescriptorFlags, ErrorCode, OpenFlags, PathFlags},
};

const CHUNK_BYTES: u64 = 1 << 20;

#[allow(unsafe_code, clippy::all, clippy::restriction, reason = "generated code")]
mod bindings {
    wit_bindgen::generate!({ path: "src/fs/imports.wit", generate_all });
}

pub fn read(path: &str) -> Result<Vec<u8>, String> {
    let (file, mut content) = (open(path, OpenFlags::empty())?, Vec::new());
    loop {
        let (chunk, has_ended) = file.read(CHUNK_BYTES, content.len() as u64).map_err(explain)?;
        content.extend(chunk);
        if has_ended {
            return Ok(content);
        }
    }
}

pub fn list(path: &str) -> Result<Vec<String>, String> {
    let entries = open(path, OpenFlags::DIRECTORY)?.read_directory().map_err(explain)?;
    let mut names = Vec::new();
    while let Some(entry) = entries.read_directory_entry().map_err(explain)? {
        names.push(entry.name);
    }
    Ok(names)
}

fn open(path: &str, flags: OpenFlags) -> Result<Descriptor, String> {
    let folders = preopens::get_directories();
    let holders = folders.iter().filter_map(|(folder, name)| {
        let rest = path.strip_prefix(name.trim_end_matches('/'))?;
        (rest.is_empty() || rest.starts_with('/')).then(|| (folder, rest.trim_start_matches('/')))
    });
    let Some((folder, rest)) = holders.min_by_key(|(_, rest)| rest.len()) else {
        return Err("it is in none of the `folders` that the topology lists for the plugin".to_owned());
    };
    let rest = if rest.is_empty() { "." } else { rest };
    folder.open_at(PathFlags::SYMLINK_FOLLOW, rest, flags, DescriptorFlags::READ).map_err(explain)
}

fn explain(code: ErrorCode) -> String {
    let reason = match code {
        ErrorCode::NoEntry => "it does not exist",
        ErrorCode::IsDirectory => "it is a folder",
        ErrorCode::NotDirectory => "it is not a folder",
        ErrorCode::Access | ErrorCode::NotPermitted => "it is outside the folder, or may not be read",
        other => other.name(),
    };
    reason.to_owned()
}
