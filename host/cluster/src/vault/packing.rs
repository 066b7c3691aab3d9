//! How names become subjects, and bytes become payloads.

use std::fmt::Write;

use arashi_model::{Fault, shorten};
use bytes::Bytes;
use serde::{Serialize, de::DeserializeOwned};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use super::stream::Message;

/// Half of what NATS allows for the line that starts a message.
const MAX_SUBJECT_BYTES: usize = 2048;
const CHECKSUM_BYTES: usize = size_of::<u128>();

/// Each part of the path is one token.
pub fn subject(root: &str, path: &str) -> Result<String, Fault> {
    let mut subject = root.to_owned();
    for part in path.split('/') {
        subject.push_str(if part.is_empty() { ".%" } else { "." });
        for byte in part.bytes() {
            match byte.is_ascii_alphanumeric() || b"-_".contains(&byte) {
                true => subject.push(byte.into()),
                false => write!(subject, "%{byte:02x}").expect("a string takes any text"),
            }
        }
    }
    match subject.len() <= MAX_SUBJECT_BYTES {
        true => Ok(subject),
        false => Err(Fault::invalid(format!("the name `{}` is too long to store", shorten(path.to_owned(), 100)))),
    }
}

/// Matches all paths that have more parts after those of `prefix`.
pub fn filter(root: &str, prefix: &str) -> Result<String, Fault> {
    match prefix.strip_suffix('/').unwrap_or(prefix) {
        "" => Ok(format!("{root}.>")),
        prefix => Ok(subject(root, prefix)? + ".>"),
    }
}

/// Undoes [`subject`].
pub fn path(root: &str, subject: &str) -> Option<String> {
    let parts = subject.strip_prefix(root)?.strip_prefix('.')?.split('.').map(|token| {
        let mut pieces = token.strip_suffix('%').unwrap_or(token).split('%');
        let mut bytes = pieces.next()?.as_bytes().to_vec();
        for piece in pieces {
            let (code, rest) = piece.split_at_checked(2)?;
            bytes.push(u8::from_str_radix(code, 16).ok()?);
            bytes.extend_from_slice(rest.as_bytes());
        }
        String::from_utf8(bytes).ok()
    });
    Some(parts.collect::<Option<Vec<_>>>()?.join("/"))
}

/// A header and a body, compressed, after a checksum that also covers where they belong.
pub fn pack(subject: &str, header: &impl Serialize, body: &[u8]) -> Bytes {
    let mut payload = postcard::to_extend(&(header, body.len()), vec![0; CHECKSUM_BYTES]).expect("it is plain data");
    payload.extend_from_slice(&lz4_flex::compress(body));
    let (checksum, rest) = payload.split_at_mut(CHECKSUM_BYTES);
    checksum.copy_from_slice(&hash(subject, rest).to_be_bytes());
    payload.into()
}

/// None if it is damaged.
pub fn unpack<H: DeserializeOwned>(Message { subject, payload, .. }: &Message) -> Option<(H, Vec<u8>)> {
    let rest = payload.get(CHECKSUM_BYTES..).filter(|rest| hash(subject, rest) == checksum(payload))?;
    let ((header, length), compressed): ((H, usize), _) = postcard::take_from_bytes(rest).ok()?;
    // LZ4 cannot do better than this.
    let length = Some(length).filter(|length| length / 255 <= compressed.len())?;
    Some((header, lz4_flex::decompress(compressed, length).ok()?))
}

/// The one that a payload claims.
pub fn checksum(payload: &[u8]) -> u128 {
    payload.first_chunk().copied().map_or(0, u128::from_be_bytes)
}

fn hash(subject: &str, bytes: &[u8]) -> u128 {
    xxh3_128_with_seed(bytes, xxh3_64(subject.as_bytes()))
}
