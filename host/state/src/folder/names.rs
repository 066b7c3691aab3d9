//! The names of tenants and topologies as the names of files.

use arashi_model::Fault;

/// File systems allow 255, and a file's draft has a longer name.
const MAX_FILE_NAME_BYTES: usize = 240;

pub fn check(what: &str, name: &str) -> Result<(), Fault> {
    if name.is_empty() || escape(name).len() > MAX_FILE_NAME_BYTES {
        return Err(Fault::fatal(format!(
            "a data folder cannot hold a {what} named {name:?}; use 1 to {} letters and digits",
            MAX_FILE_NAME_BYTES / 3
        )));
    }
    Ok(())
}

/// Capitals are escaped too, because some file systems ignore case.
pub fn escape(name: &str) -> String {
    let escape = |byte| match byte {
        b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' => char::from(byte).to_string(),
        _ => format!("%{byte:02x}"),
    };
    name.bytes().map(escape).collect()
}

/// None for a file that [`escape`] did not name.
pub fn unescape(file: &str) -> Option<String> {
    let mut parts = file.split('%');
    let mut bytes = parts.next()?.as_bytes().to_vec();
    for part in parts {
        let (digits, rest) = part.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend(rest.bytes());
    }
    String::from_utf8(bytes).ok().filter(|name| escape(name) == file)
}
