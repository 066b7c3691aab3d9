//! Steps over JSON, checking its grammar and building nothing. Each step gives the index after what it passed.
//!
//! It is here, in place of serde_json, because a visitor would read every wanted value twice.

pub const MAX_DEPTH: usize = 127;

/// The byte at an index, or zero, which no token starts with.
#[inline(always)]
pub fn peek(json: &[u8], at: usize) -> u8 {
    json.get(at).copied().unwrap_or(0)
}

#[inline(always)]
pub fn spaces(json: &[u8], mut at: usize) -> usize {
    while matches!(peek(json, at), b' ' | b'\t' | b'\r' | b'\n') {
        at += 1;
    }
    at
}

/// Passes `token`, and the spaces before it.
#[inline(always)]
pub fn token(json: &[u8], at: usize, token: u8) -> Option<usize> {
    if peek(json, at) == token {
        return Some(at + 1);
    }
    let at = spaces(json, at);
    (peek(json, at) == token).then_some(at + 1)
}

/// Also says whether it is a string with escapes.
#[inline(always)]
pub fn value(json: &[u8], at: usize, depth: usize) -> Option<(usize, bool)> {
    let word = |word: &[u8]| json[at..].starts_with(word).then_some(at + word.len());
    let end = match peek(json, at) {
        b'"' => return string(json, at),
        b'-' | b'0'..=b'9' => number(json, at),
        b't' => word(b"true"),
        b'f' => word(b"false"),
        b'n' => word(b"null"),
        b'{' => members(json, at, b'}', depth),
        b'[' => members(json, at, b']', depth),
        _ => None,
    };
    Some((end?, false))
}

fn members(json: &[u8], mut at: usize, close: u8, depth: usize) -> Option<usize> {
    (depth < MAX_DEPTH).then_some(())?;
    at += 1;
    if let Some(end) = token(json, at, close) {
        return Some(end);
    }
    loop {
        if close == b'}' {
            at = token(json, string(json, token(json, at, b'"')? - 1)?.0, b':')?;
        }
        at = value(json, spaces(json, at), depth + 1)?.0;
        match token(json, at, b',') {
            Some(next) => at = next,
            None => return token(json, at, close),
        }
    }
}

/// `at` is its opening quote.
#[inline(always)]
pub fn string(json: &[u8], mut at: usize) -> Option<(usize, bool)> {
    let mut has_escapes = false;
    at += 1;
    loop {
        at = plain_text(json, at);
        match (peek(json, at), peek(json, at + 1)) {
            (b'"', _) => return Some((at + 1, has_escapes)),
            (b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't') => at += 2,
            (b'\\', b'u') if json.get(at + 2..at + 6)?.iter().all(u8::is_ascii_hexdigit) => at += 6,
            _ => return None,
        }
        has_escapes = true;
    }
}

/// Stops at a quote, a backslash or a control character, looking at eight bytes at a time.
#[inline(always)]
fn plain_text(json: &[u8], mut at: usize) -> usize {
    const ONES: u64 = u64::MAX / 255;
    // The lowest byte under `limit` is the lowest whose top bit this sets.
    let under = |bytes: u64, limit: u8| bytes.wrapping_sub(ONES * u64::from(limit)) & !bytes;
    while let Some(&chunk) = json.get(at..).and_then(<[u8]>::first_chunk) {
        let bytes = u64::from_le_bytes(chunk);
        let equal = |byte: u8| under(bytes ^ (ONES * u64::from(byte)), 1);
        let stops = (equal(b'"') | equal(b'\\') | under(bytes, b' ')) & (ONES << 7);
        if stops != 0 {
            return at + stops.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    while !matches!(peek(json, at), b'"' | b'\\' | ..b' ') {
        at += 1;
    }
    at
}

#[inline(always)]
fn number(json: &[u8], mut at: usize) -> Option<usize> {
    at += usize::from(peek(json, at) == b'-');
    at = if peek(json, at) == b'0' { at + 1 } else { digits(json, at)? };
    if peek(json, at) == b'.' {
        at = digits(json, at + 1)?;
    }
    if matches!(peek(json, at), b'e' | b'E') {
        at = digits(json, at + 1 + usize::from(matches!(peek(json, at + 1), b'+' | b'-')))?;
    }
    Some(at)
}

#[inline(always)]
fn digits(json: &[u8], start: usize) -> Option<usize> {
    let mut at = start;
    while peek(json, at).is_ascii_digit() {
        at += 1;
    }
    (at > start).then_some(at)
}
