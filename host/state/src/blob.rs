//! Most keys and values are a few bytes long, and millions are held at once, so short ones live inline.

use std::{
    borrow::Borrow,
    cmp::Ordering,
    fmt,
    hash::{Hash, Hasher},
    ops::Deref,
    sync::Arc,
};

const INLINE: usize = 22;

/// Immutable bytes that are cheap to clone.
#[derive(Clone)]
pub struct Blob(Repr);

#[derive(Clone)]
enum Repr {
    Inline { length: u8, bytes: [u8; INLINE] },
    Heap(Arc<[u8]>),
}

impl Blob {
    #[inline]
    pub(crate) fn concat(head: &[u8], tail: &[u8]) -> Self {
        let length = head.len() + tail.len();
        if length > INLINE {
            return Self::concat_on_heap(head, tail);
        }
        let mut bytes = [0; INLINE];
        bytes[..head.len()].copy_from_slice(head);
        bytes[head.len()..length].copy_from_slice(tail);
        Self(Repr::Inline { length: length as u8, bytes })
    }

    /// Collecting a chain would copy byte by byte.
    fn concat_on_heap(head: &[u8], tail: &[u8]) -> Self {
        let mut bytes: Arc<[u8]> = std::iter::repeat_n(0, head.len() + tail.len()).collect();
        let (start, end) = Arc::make_mut(&mut bytes).split_at_mut(head.len());
        start.copy_from_slice(head);
        end.copy_from_slice(tail);
        Self(Repr::Heap(bytes))
    }

    /// The least bytes that sort after these.
    pub(crate) fn after(bytes: &[u8]) -> Self {
        Self::concat(bytes, &[0])
    }

    /// The memory that it takes beyond its own size, with reference counts and the allocator's rounding.
    #[inline]
    pub(crate) fn heap_bytes(&self) -> usize {
        match &self.0 {
            Repr::Inline { .. } => 0,
            Repr::Heap(bytes) => 24 + bytes.len() + bytes.len() / 8,
        }
    }
}

impl Default for Blob {
    fn default() -> Self {
        Self::concat(&[], &[])
    }
}

impl From<&[u8]> for Blob {
    #[inline]
    fn from(bytes: &[u8]) -> Self {
        if bytes.len() > INLINE { Self(Repr::Heap(bytes.into())) } else { Self::concat(bytes, &[]) }
    }
}

impl Deref for Blob {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Repr::Inline { length, bytes } => &bytes[..usize::from(*length)],
            Repr::Heap(bytes) => bytes,
        }
    }
}

impl Borrow<[u8]> for Blob {
    #[inline]
    fn borrow(&self) -> &[u8] {
        self
    }
}

impl PartialEq for Blob {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Blob {}

impl PartialOrd for Blob {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Blob {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        (**self).cmp(other)
    }
}

impl Hash for Blob {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (**self).hash(hasher);
    }
}

impl fmt::Debug for Blob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.escape_ascii())
    }
}
