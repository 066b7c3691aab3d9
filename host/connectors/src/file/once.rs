//! Reads a task's files to their ends. They take turns, so that none holds the watermark back for long.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use arashi_model::{Fault, Lag, MemoryBudget, Polled, Positions, Resume, Source, Task};
use async_trait::async_trait;

use super::{
    blocking,
    reader::{End, Reader, Trouble, block_bytes},
    survey::{Share, Survey},
};
use crate::format::InputFormat;

const MAX_OPEN_FILES: usize = 64;

pub struct Once {
    /// Each reader has the later shares of its file behind it.
    open: VecDeque<(Reader, VecDeque<Share>)>,
    /// The shares of the files that are not open.
    waiting: VecDeque<VecDeque<Share>>,
    unopened_bytes: u64,
    opener: Opener,
    forgotten: Vec<String>,
    _survey: Arc<Survey>,
}

#[derive(Clone)]
struct Opener {
    format: InputFormat,
    memory: Arc<MemoryBudget>,
}

impl Once {
    /// Blocks.
    pub fn open(survey: Arc<Survey>, format: &InputFormat, task: &Task, positions: &Positions) -> Result<Self, Fault> {
        let (opener, mut waiting) = (Opener { format: format.clone(), memory: task.memory.clone() }, VecDeque::new());
        for shares in survey.deal(task, positions)? {
            // A file that is missing or has changed is to stop the run before any row is emitted.
            let mut unread = VecDeque::new();
            for share in shares {
                let reader = opener.open(&share)?;
                if share.bookmark.is_none() || !(reader.is_finished() || reader.is_used_up()) {
                    unread.push_back(share);
                }
            }
            waiting.extend((!unread.is_empty()).then_some(unread));
        }
        Ok(Self {
            open: VecDeque::new(),
            unopened_bytes: waiting.iter().flatten().map(Share::unread_bytes).sum(),
            waiting,
            opener,
            forgotten: if task.index == 0 { survey.obsolete.clone() } else { Vec::new() },
            _survey: survey,
        })
    }

    async fn open_more(&mut self) -> Result<(), Fault> {
        let count = self.waiting.len().min(MAX_OPEN_FILES - self.open.len());
        let (files, opener): (Vec<_>, _) = (self.waiting.drain(..count).collect(), self.opener.clone());
        self.unopened_bytes -= files.iter().map(|shares| shares[0].unread_bytes()).sum::<u64>();
        let start = move |mut shares: VecDeque<Share>| Ok((opener.start(&shares[0])?, shares.split_off(1)));
        self.open.extend(blocking(move || files.into_iter().map(start).collect::<Result<Vec<_>, _>>()).await?);
        Ok(())
    }
}

impl Opener {
    fn open(&self, share: &Share) -> Result<Reader, Fault> {
        let mut reader = Reader::open(&share.file.location, share.partition.clone(), &self.format, &self.memory)?;
        reader.limit = share.limit;
        share
            .bookmark
            .iter()
            .try_for_each(|it| reader.resume(it))
            .map_err(|trouble| halt(&share.file.name, trouble))?;
        Ok(reader)
    }

    fn start(&self, share: &Share) -> Result<Reader, Fault> {
        let mut reader = self.open(share)?;
        if let Some(landmarks) = share.file.landmarks.as_ref().filter(|_| share.bookmark.is_none() && share.start > 0) {
            landmarks.lead(&mut reader, share.start).map_err(|trouble| halt(&share.file.name, trouble))?;
        }
        Ok(reader)
    }
}

#[async_trait]
impl Source for Once {
    /// One file that waits is enough to hold the watermark back for them all.
    fn partitions(&self) -> Vec<String> {
        let open = self.open.iter().map(|(reader, _)| reader.partition().to_owned());
        open.chain(self.waiting.front().map(|shares| shares[0].partition.clone())).collect()
    }

    async fn poll(&mut self, max_rows: usize) -> Result<Polled, Fault> {
        if self.open.len() < MAX_OPEN_FILES && !self.waiting.is_empty() {
            self.open_more().await?;
            // The engine has to see a partition listed, to know later that it has ended.
            return Ok(Polled { chunks: Vec::new(), resume: Resume::After(Duration::ZERO) });
        }
        let (mut chunks, max_bytes) = (Vec::new(), block_bytes(self.open.len()));
        if let Some((mut reader, later)) = self.open.pop_front() {
            if reader.is_starved() {
                // Going to another thread and back takes about as long as the read.
                let is_quick = reader.can_fill_at_once(max_bytes);
                let fill = move || match reader.fill(max_bytes, End::Final) {
                    Ok(()) => Ok(reader),
                    Err(trouble) => Err(halt(reader.partition(), trouble)),
                };
                reader = if is_quick { fill() } else { blocking(fill).await }?;
            }
            // Even an empty chunk says that there was work, so that the next poll is not put off.
            chunks.push(reader.next_chunk(max_rows)?.unwrap_or_default());
            if !reader.is_finished() {
                self.open.push_back((reader, later));
            } else if !later.is_empty() {
                self.waiting.push_front(later);
            }
        }
        let has_ended = self.open.is_empty() && self.waiting.is_empty();
        Ok(Polled { chunks, resume: if has_ended { Resume::Never } else { Resume::Now } })
    }

    fn take_forgotten(&mut self) -> Vec<String> {
        std::mem::take(&mut self.forgotten)
    }

    fn lag(&self) -> Option<Lag> {
        Some(Lag::Bytes(self.unopened_bytes + self.open.iter().map(|(reader, _)| reader.unread_bytes()).sum::<u64>()))
    }
}

fn halt(name: &str, trouble: Trouble) -> Fault {
    match trouble {
        Trouble::Fault(fault) => fault,
        // Going on would start in the middle of other text, and starting again might count lines twice.
        Trouble::Changed(bytes) => Fault::fatal(format!(
            "{name} was truncated, replaced or changed after its first {bytes} bytes were read; put the old file back, \
             give the new one another name to read it as more input, or start afresh with an empty data folder. \
             For a log that is rotated, set `follow: true`"
        )),
    }
}
