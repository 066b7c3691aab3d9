//! The stored form of a key's windows: fields in order, and numbers at their full width in little-endian.
//!
//! Every window that closes reads and writes it, so it spends bytes to save time.

use std::fmt::Display;

use arashi_model::Fault;

use crate::cells::Cell;

pub trait Stored: Sized {
    fn write(&self, out: &mut Vec<u8>);

    /// Takes one off the front of `bytes`.
    fn read(bytes: &mut &[u8]) -> Option<Self>;
}

/// Stores a struct as these of its fields, which must be all.
macro_rules! stored {
    ($name:ident { $($field:ident),+ }) => {
        impl $crate::window::stored::Stored for $name {
            #[inline]
            fn write(&self, out: &mut Vec<u8>) {
                $($crate::window::stored::Stored::write(&self.$field, out);)+
            }

            #[inline]
            fn read(bytes: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: $crate::window::stored::Stored::read(bytes)?),+ })
            }
        }
    };
}
pub(super) use stored;

impl Stored for i64 {
    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.to_le_bytes());
    }

    #[inline]
    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Some(Self::from_le_bytes(*bytes.split_off(..size_of::<Self>())?.first_chunk()?))
    }
}

/// Sizes and counts, which are all limited to far less than 32 bits.
impl Stored for usize {
    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&(*self as u32).to_le_bytes());
    }

    #[inline]
    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Some(u32::from_le_bytes(*bytes.split_off(..size_of::<u32>())?.first_chunk()?) as Self)
    }
}

impl Stored for Cell {
    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        self.len().write(out);
        out.extend_from_slice(self);
    }

    #[inline]
    fn read(bytes: &mut &[u8]) -> Option<Self> {
        let length = usize::read(bytes)?;
        bytes.split_off(..length).map(Self::from_slice)
    }
}

impl Stored for String {
    fn write(&self, out: &mut Vec<u8>) {
        Cell::from_slice(self.as_bytes()).write(out);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Self::from_utf8(Cell::read(bytes)?.into_vec()).ok()
    }
}

impl<T: Stored> Stored for Option<T> {
    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        out.push(self.is_some().into());
        self.iter().for_each(|value| value.write(out));
    }

    #[inline]
    fn read(bytes: &mut &[u8]) -> Option<Self> {
        if *bytes.split_off_first()? == 0 { Some(None) } else { T::read(bytes).map(Some) }
    }
}

pub fn take<T: Stored>(bytes: &mut &[u8]) -> Result<T, Fault> {
    T::read(bytes).ok_or_else(|| damaged("it is cut short"))
}

#[cold]
pub fn damaged(cause: impl Display) -> Fault {
    Fault::fatal(format!("a window's stored state is damaged: {cause}"))
}
