//! Reads one regular file from its stored position.

use std::io::{self, ErrorKind, Seek, SeekFrom};

use arashi_model::{Charge, Chunk, Fault};
use serde::{Deserialize, Serialize};

use super::{
    location::{Location, OpenFile},
    trail::{Mark, Trail},
};
use crate::{
    format::{Decoder, InputFormat, Progress},
    position,
};

/// What a reader holds beside its buffer.
const READER_BYTES: usize = 16 << 10;

#[derive(Serialize, Deserialize)]
struct Position {
    mark: Mark,
    progress: Progress,
}

pub struct Reader {
    file: OpenFile,
    decoder: Decoder,
    /// Covers what the decoder has consumed.
    trail: Trail,
    charge: Charge,
}

impl Reader {
    /// Blocks.
    pub fn open(
        location: &Location,
        name: String,
        format: &InputFormat,
        stored: Option<&[u8]>,
        mut charge: Charge,
    ) -> Result<Self, Fault> {
        charge.try_set(READER_BYTES)?;
        let unreadable = |error| unreadable(&name, &error);
        let file = location.open(unreadable)?;
        if file.metadata().map_err(unreadable)?.is_dir() {
            return Err(Fault::fatal(format!("{name} is a folder; set `path` to a file, or to a list of files")));
        }
        let (trail, progress) = match stored.map(position::decode).transpose()? {
            None => Default::default(),
            Some(Position { mark, progress }) => {
                let trail = Trail::find(&file, mark).map_err(unreadable)?;
                (trail.ok_or_else(|| changed(&name, mark.bytes))?, progress)
            }
        };
        (&*file).seek(SeekFrom::Start(Trail::bytes(&trail))).map_err(unreadable)?;
        Ok(Self { file, decoder: Decoder::new(format, name, progress), trail, charge })
    }

    pub fn partition(&self) -> &str {
        self.decoder.partition()
    }

    pub fn is_starved(&self) -> bool {
        self.decoder.is_starved()
    }

    pub fn is_finished(&self) -> bool {
        self.decoder.is_finished()
    }

    /// Reads a block, then makes sure that the file was not rewritten under it. Blocks.
    pub fn fill(&mut self, max_bytes: usize) -> Result<(), Fault> {
        self.charge.try_set(READER_BYTES + self.decoder.capacity_for(max_bytes))?;
        let filled = self.decoder.feed(&*self.file, max_bytes).and_then(|fed| { if fed == 0 { self.decoder.end(); } self.is_intact() });
        match filled.map_err(|error| unreadable(self.partition(), &error))? {
            true => Ok(()),
            false => Err(changed(self.partition(), self.trail.bytes())),
        }
    }

    fn is_intact(&self) -> io::Result<bool> {
        Ok(Trail::find(&self.file, self.trail.mark())?.is_some())
    }

    /// Decodes from what has been read. Gives nothing if no line is whole yet.
    pub fn next_chunk(&mut self, max_rows: usize) -> Result<Option<Chunk>, Fault> {
        let (chunk, consumed) = self.decoder.decode(max_rows, usize::MAX)?;
        if consumed.is_empty() && chunk.rejects.is_empty() && chunk.outputs.is_empty() {
            return Ok(None);
        }
        self.trail.extend(consumed);
        let position = Position { mark: self.trail.mark(), progress: self.decoder.progress() };
        Ok(Some(Chunk { position: Some(position::encode(&position)), ..chunk }))
    }
}

fn unreadable(name: &str, error: &io::Error) -> Fault {
    Fault::fatal(match error.kind() {
        ErrorKind::NotFound if name.contains(['*', '?']) => {
            format!("{name} does not exist; `path` takes no patterns, so list the files")
        }
        ErrorKind::NotFound => format!("{name} does not exist; check the spout's `path`"),
        _ => format!("cannot read {name}: {error}"),
    })
}

/// Going on would start in the middle of other text, and starting again might count lines twice.
fn changed(name: &str, bytes: u64) -> Fault {
    Fault::fatal(format!(
        "{name} was truncated, replaced or changed after its first {bytes} bytes were read; put the old file back, \
         give the new one another name to read it as more input, or start afresh with an empty data folder"
    ))
}
