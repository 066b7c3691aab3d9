//! Steps over JSON, checking its grammar and building nothing. Each step gives the index after what it passed.
//!
//! It is here, in place of serde_json, because a visitor would read every wanted value twice.

use wide::u8x16;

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

/// Stops at a quote, a backslash or a control character.
#[inline(always)]
fn plain_text(json: &[u8], at: usize) -> usize {
    let stops = |bytes: u8x16| {
        let is = |byte| bytes.cmp_eq(u8x16::splat(byte));
        is(b'"') | is(b'\\') | at_most(bytes, b' ' - 1)
    };
    run(json, at, |bytes| stops(bytes).move_mask())
}

#[inline(always)]
fn at_most(bytes: u8x16, most: u8) -> u8x16 {
    bytes.min(u8x16::splat(most)).cmp_eq(bytes)
}

/// Passes bytes 16 at a time, until `stops` sets the bit of one or there are no more.
#[inline(always)]
fn run(json: &[u8], mut at: usize, stops: impl Fn(u8x16) -> i32) -> usize {
    while let Some(&chunk) = json.get(at..).and_then(<[u8]>::first_chunk) {
        match stops(u8x16::new(chunk)) {
            0 => at += 16,
            stops => return at + stops.trailing_zeros() as usize,
        }
    }
    // The last chunk overlaps what has been passed.
    let left = json.len().saturating_sub(at);
    let last = json.last_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 16];
        padded[16 - json.len()..].copy_from_slice(json);
        padded
    });
    at + ((stops(u8x16::new(last)) | 1 << 16) >> (16 - left)).trailing_zeros() as usize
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
    let at = run(json, start, |bytes| at_most(bytes - b'0', 9).move_mask() ^ 0xFFFF);
    (at > start).then_some(at)
}
