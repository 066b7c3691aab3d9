//! The keys of records: one byte for the kind, then parts. Numbers are big-endian, so they sort.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    /// No parts.
    Meta = b'm',
    /// Node.
    Node = b'n',
    /// Node, partition.
    Position = b'p',
    /// Node, partition.
    Newest = b'w',
    /// Node, key group.
    FinishedKeys = b'f',
    /// Node, task.
    FinishedTask = b'g',
    /// Node, sequence.
    OpenRoots = b'r',
    /// Node, task.
    SinkPosition = b's',
    /// Node, task.
    Delivered = b'c',
    /// Node, task, first row number.
    Output = b'o',
    /// Number.
    DeadLetter = b'd',
    /// The number of a dead letter that is to be replayed.
    Revival = b'a',
    /// No parts.
    Switch = b'v',
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key(pub Vec<u8>);

impl Key {
    pub fn numbered(kind: Kind, number: u64) -> Self {
        Self::new(kind).number(number)
    }

    pub fn new(kind: Kind) -> Self {
        Self(vec![kind as u8])
    }

    pub fn name(mut self, name: &str) -> Self {
        self.0.extend((name.len() as u32).to_be_bytes());
        self.0.extend(name.as_bytes());
        self
    }

    pub fn number(mut self, number: u64) -> Self {
        self.0.extend(number.to_be_bytes());
        self
    }
}

/// Reads a key's parts back.
pub struct Parts<'a>(&'a [u8]);

impl<'a> Parts<'a> {
    pub fn of(key: &'a [u8]) -> Self {
        Self(key.get(1..).unwrap_or_default())
    }

    pub fn name(&mut self) -> Option<&'a str> {
        let length = u32::from_be_bytes(self.0.split_off(..4)?.try_into().ok()?);
        str::from_utf8(self.0.split_off(..length as usize)?).ok()
    }

    pub fn number(&mut self) -> Option<u64> {
        Some(u64::from_be_bytes(self.0.split_off(..8)?.try_into().ok()?))
    }
}
