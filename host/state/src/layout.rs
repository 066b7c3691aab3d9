//! The keys and values of one topology, byte by byte. This is the stored format: see `docs/storage.md`.

use arashi_model::{TimeDomain, Timer, key};

use crate::Blob;

pub const STATE_CATALOG: &[u8] = &[0];
pub const TIMER_CATALOG: &[u8] = &[1];
pub const RECORDS: &[u8] = &[2];
const STATES: u8 = 3;
const TIMERS: u8 = 4;
/// Marks of what has been dropped and still has keys.
pub const DROPPED: &[u8] = &[5];
/// Which commit a cache has.
pub const STAMP: &[u8] = &[6];
/// A data folder counts its commits here.
pub const COMMITS: &[u8] = &[0xFF];

/// The longest name or record key. A state's keys are shorter, and fjall's limit is a little longer.
pub const MAX_STORED_KEY_BYTES: usize = 60_000;

const LASTING: u8 = 0;
const EXPIRING: u8 = 1;
const SIGN: u64 = 1 << 63;

/// The least key after all that start with `prefix`, which has a byte below `FF`.
pub fn prefix_end(prefix: &[u8]) -> Blob {
    let last = prefix.iter().rposition(|&byte| byte < u8::MAX).expect("every space starts with a low byte");
    Blob::concat(&prefix[..last], &[prefix[last] + 1])
}

/// Where a key lies within any state: its group, its length and itself.
pub fn address(group: u16, key: &[u8]) -> Blob {
    let ([a, b], [c, d]) = (group.to_be_bytes(), (key.len() as u16).to_be_bytes());
    Blob::concat(&[a, b, c, d], key)
}

pub fn key_at(address: &[u8]) -> &[u8] {
    &address[4..]
}

/// A state, or a node's timers, as the bytes that all of its keys start with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Owner(pub [u8; 3]);

impl Owner {
    pub fn state(id: u16) -> Self {
        Self(StateSpace::new(id).0)
    }

    pub fn timers(id: u16) -> Self {
        let [high, low] = id.to_be_bytes();
        Self([TIMERS, high, low])
    }

    /// None for a key that is neither a state's nor a timer's.
    pub fn of(key: &[u8]) -> Option<Self> {
        key.first_chunk::<3>().filter(|[space, ..]| [STATES, TIMERS].contains(space)).copied().map(Self)
    }
}

/// The keys of one state.
#[derive(Clone, Copy, Debug)]
pub struct StateSpace([u8; 3]);

impl StateSpace {
    pub fn new(id: u16) -> Self {
        let [high, low] = id.to_be_bytes();
        Self([STATES, high, low])
    }

    pub fn at(self, address: &[u8]) -> Blob {
        Blob::concat(&self.0, address)
    }

    /// Where a group starts, and so where the one before it ends.
    pub fn group(self, group: u16) -> Blob {
        self.at(&group.to_be_bytes())
    }

    /// A value's stored key, or what the stored keys of a map's entries start with.
    #[inline]
    pub fn key_in(self, group: u16, key: &[u8]) -> Blob {
        let ([a, b, c], [d, e], [f, g]) = (self.0, group.to_be_bytes(), (key.len() as u16).to_be_bytes());
        Blob::concat(&[a, b, c, d, e, f, g], key)
    }

    pub fn key(self, key: &[u8]) -> Blob {
        self.key_in(key::group(key), key)
    }

    pub fn group_of(stored: &[u8]) -> u16 {
        u16::from_be_bytes([stored[3], stored[4]])
    }

    /// A stored key's address and sub-key.
    pub fn split(stored: &[u8]) -> (&[u8], &[u8]) {
        stored[3..].split_at(4 + usize::from(u16::from_be_bytes([stored[5], stored[6]])))
    }
}

/// A value as it is stored, with the time at which it expires.
#[inline]
pub fn wrap(cell: &[u8], deadline: Option<i64>) -> Blob {
    let Some(deadline) = deadline else {
        // Most cells are numbers, and a copy of a known length needs no call.
        return match <&[u8; 8]>::try_from(cell) {
            Ok(number) => Blob::concat(&[LASTING], number),
            Err(_) => Blob::concat(&[LASTING], cell),
        };
    };
    let mut header = [EXPIRING; 9];
    header[1..].copy_from_slice(&deadline.to_be_bytes());
    Blob::concat(&header, cell)
}

/// The value in what [`wrap`] gave, unless it has expired.
#[inline]
pub fn live(stored: &[u8], now: i64) -> Option<&[u8]> {
    let (&form, rest) = stored.split_first()?;
    if form == LASTING {
        return Some(rest);
    }
    let (deadline, cell) = rest.split_first_chunk()?;
    (now < i64::from_be_bytes(*deadline)).then_some(cell)
}

/// The value in what [`wrap`] gave, expired or not. None if it gave no such thing.
pub fn cell_in(stored: &[u8]) -> Option<&[u8]> {
    match stored {
        [LASTING, cell @ ..] => Some(cell),
        [EXPIRING, rest @ ..] => rest.get(size_of::<i64>()..),
        _ => None,
    }
}

pub fn is_timer(key: &[u8]) -> bool {
    key.first() == Some(&TIMERS)
}

/// The keys of one node's timers on one clock.
#[derive(Clone, Copy, Debug)]
pub struct TimerSpace([u8; 4]);

impl TimerSpace {
    pub fn new(id: u16, domain: TimeDomain) -> Self {
        let [high, low] = id.to_be_bytes();
        Self([TIMERS, high, low, u8::from(domain == TimeDomain::Event)])
    }

    /// With an empty position, where the group starts.
    pub fn key(self, group: u16, position: &[u8]) -> Blob {
        let ([a, b, c, d], [e, f]) = (self.0, group.to_be_bytes());
        Blob::concat(&[a, b, c, d, e, f], position)
    }

    /// A stored key's group and position.
    pub fn split(stored: &[u8]) -> (u16, &[u8]) {
        (u16::from_be_bytes([stored[4], stored[5]]), &stored[6..])
    }
}

/// A timer's time, tag and key, in bytes that sort in the order of firing.
pub fn position(timer: Timer, key: &[u8]) -> Blob {
    Blob::concat([(timer.at as u64 ^ SIGN).to_be_bytes(), timer.tag.to_be_bytes()].as_flattened(), key)
}

pub fn timer_at(position: &[u8], domain: TimeDomain) -> (Timer, &[u8]) {
    let number = |index: usize| u64::from_be_bytes(position.as_chunks().0[index]);
    (Timer { domain, at: (number(0) ^ SIGN) as i64, tag: number(1) }, &position[16..])
}
