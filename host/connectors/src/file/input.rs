//! The contents of an open file, unpacked if it is gzip. Nearly everything here blocks.

use std::{
    io::{self, ErrorKind, Read, Seek, SeekFrom},
    os::unix::fs::FileExt,
    sync::Arc,
};

use flate2::read::MultiGzDecoder;

use super::{location::OpenFile, trail::END_BYTES};
use crate::format::Decoder;

pub enum Input {
    Plain(Arc<OpenFile>),
    Gzip(Box<MultiGzDecoder<Packed>>),
}

pub struct Packed(Arc<OpenFile>);

impl Read for Packed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&**self.0).read(buffer)
    }
}

pub fn is_gzip(file: &OpenFile) -> io::Result<bool> {
    let mut magic = [0; 3];
    file.read_at(&mut magic, 0)?;
    Ok(magic == [0x1F, 0x8B, 8])
}

/// Whether reading here would not wait. A file system that cannot tell, such as a remote one, says no.
#[cfg(target_os = "linux")]
pub fn is_cached(file: &OpenFile, offset: u64) -> bool {
    use rustix::io::{ReadWriteFlags, preadv2};
    preadv2(&**file, &mut [io::IoSliceMut::new(&mut [0])], offset, ReadWriteFlags::NOWAIT).is_ok()
}

#[cfg(not(target_os = "linux"))]
pub fn is_cached(_: &OpenFile, _: u64) -> bool {
    false
}

/// Whether the error is in the packed data, and not in reading it.
pub fn is_damage(error: &io::Error) -> bool {
    error.raw_os_error().is_none()
        && matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::InvalidInput | ErrorKind::InvalidData)
}

impl Input {
    pub fn from_start(file: &Arc<OpenFile>, unpacks: bool) -> io::Result<Self> {
        (&***file).rewind()?;
        Ok(match unpacks {
            true => Self::Gzip(Box::new(MultiGzDecoder::new(Packed(file.clone())))),
            false => Self::Plain(file.clone()),
        })
    }

    pub fn plain_from(file: &Arc<OpenFile>, offset: u64) -> io::Result<Self> {
        (&***file).seek(SeekFrom::Start(offset))?;
        Ok(Self::Plain(file.clone()))
    }

    pub fn is_gzip(&self) -> bool {
        matches!(self, Self::Gzip(_))
    }

    pub fn feed(&mut self, decoder: &mut Decoder, max_bytes: usize) -> io::Result<usize> {
        match self {
            Self::Plain(file) => decoder.feed(&***file, max_bytes),
            Self::Gzip(unpacked) => decoder.feed(unpacked, max_bytes),
        }
    }

    /// Adds up to `max_bytes` to `bytes`. What came before an error is kept.
    pub fn read_into(&mut self, bytes: &mut Vec<u8>, max_bytes: u64) -> io::Result<usize> {
        match self {
            Self::Plain(file) => (&***file).take(max_bytes).read_to_end(bytes),
            Self::Gzip(unpacked) => unpacked.take(max_bytes).read_to_end(bytes),
        }
    }
}

/// As much of the start of a file's contents as a mark covers, or as can be unpacked.
pub fn first_bytes(file: &Arc<OpenFile>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match Input::from_start(file, is_gzip(file)?)?.read_into(&mut bytes, END_BYTES as u64) {
        Err(error) if !is_damage(&error) => Err(error),
        _ => Ok(bytes),
    }
}
