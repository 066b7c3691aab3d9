//! Follows files as they grow, appear and are rotated.
//!
//! A partition is named after where its file is now. When a file moves, so does its position, in the same poll.

mod followed;
mod scan;
mod whereabouts;

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use arashi_model::{Chunk, Fault, Lag, Polled, Positions, Resume, Source, Task};
use async_trait::async_trait;

use self::{followed::Followed, scan::Scanner};
use super::{Location, blocking, bookmark::Bookmark, parts, reader::block_bytes, stamp::Stamp};
use crate::format::InputFormat;

const MAX_OPEN_FILES: usize = 64;
/// The pause between scans grows from the first to the second while nothing happens.
const PAUSES: (Duration, Duration) = (Duration::from_millis(20), Duration::from_millis(250));
/// Scanning takes at most one part in this many of the time.
const SCAN_SHARE: u32 = 20;

pub struct Follow {
    scanner: Arc<Scanner>,
    /// In the order of their turns.
    files: Vec<Followed>,
    /// Positions and losses that the engine is yet to be told of.
    moves: Vec<Chunk>,
    forgotten: Vec<String>,
    scanned_at: Instant,
    scan_time: Duration,
    read_at: Instant,
    lag_bytes: u64,
    /// What was written since the last scan, and when that was measured.
    growth: (u64, Instant),
}

impl Follow {
    /// Blocks.
    pub fn open(paths: &[Location], format: &InputFormat, task: &Task, positions: &Positions) -> Result<Self, Fault> {
        let (scanner, mut files, mut forgotten) = (Scanner::new(paths, format, task)?, Vec::new(), Vec::new());
        for name in positions.keys() {
            if let Some((file, _)) = parts::parse(name) {
                return Err(Fault::fatal(format!(
                    "{file} was read in parts by several tasks, so it cannot be followed from there; \
                     remove `follow`, or rename the spout to read the file afresh"
                )));
            }
            match Bookmark::find(positions, name)?.filter(|_| scanner.covers(name)) {
                Some(bookmark) => files.push(Followed::new(name.clone(), bookmark)),
                None => forgotten.push(name.clone()),
            }
        }
        let (scanner, now) = (Arc::new(scanner), Instant::now());
        let (moves, scan_time) = (Vec::new(), Duration::ZERO);
        let mut follow = Self {
            scanner,
            files,
            moves,
            forgotten,
            scanned_at: now,
            scan_time,
            read_at: now,
            lag_bytes: 0,
            growth: (0, now),
        };
        follow.scanner.scan(&mut follow.files, true).map(|news| follow.note(news))?;
        Ok(follow)
    }

    fn note(&mut self, news: scan::News) {
        self.moves.extend(news.moves);
        self.forgotten.extend(news.forgotten);
        self.lag_bytes = self.files.iter().map(Followed::unread_bytes).sum();
        self.growth = (0, Instant::now());
    }

    async fn scan(&mut self) -> Result<(), Fault> {
        let (scanner, mut files) = (self.scanner.clone(), std::mem::take(&mut self.files));
        let scan = move || {
            let started = Instant::now();
            scanner.scan(&mut files, false).map(|news| (files, news, started.elapsed()))
        };
        let news;
        (self.files, news, self.scan_time) = blocking(scan).await?;
        self.scanned_at = Instant::now();
        self.note(news);
        Ok(())
    }

    /// What was rotated is read before what took its name, the oldest first. Others take turns.
    fn next_turn(&self) -> Option<usize> {
        // One that has moved since the last scan keeps its successors waiting until it is found.
        let waiting: HashSet<_> = self.files.iter().filter(|it| it.stamp.is_none()).map(|it| &it.family).collect();
        let unread =
            || self.files.iter().enumerate().filter(|(_, it)| it.has_unread() && !waiting.contains(&it.family));
        let busy = unread().filter(|(_, file)| file.is_open()).count();
        let (_, first) = unread().find(|(_, file)| file.is_open() || busy < MAX_OPEN_FILES)?;
        let family = unread().filter(|(_, file)| file.family == first.family);
        family.min_by_key(|(_, file)| file.seniority()).map(|(index, _)| index)
    }

    async fn read(&mut self, index: usize, max_rows: usize) -> Result<Chunk, Fault> {
        let mut file = self.files.remove(index);
        let open = self.files.iter().filter(|file| file.is_open()).count();
        if !file.is_open() && open >= MAX_OPEN_FILES {
            let closable = self.files.iter_mut().filter(|file| file.is_open() && !file.is_gone);
            closable.min_by_key(|file| file.has_unread()).into_iter().for_each(Followed::close);
        }
        self.lag_bytes = self.lag_bytes.saturating_sub(file.unread_bytes());
        if file.is_starved() {
            let scanner = self.scanner.clone();
            file = blocking(move || file.fill(&scanner, block_bytes(open + 1)).map(|()| file)).await?;
        }
        let chunk = file.next_chunk(max_rows)?;
        self.lag_bytes += file.unread_bytes();
        self.files.push(file);
        self.read_at = Instant::now();
        Ok(chunk.unwrap_or_default())
    }

    fn until_scan(&self, is_busy: bool) -> Duration {
        let pause = if is_busy { PAUSES.1 } else { (self.read_at.elapsed() / 10).clamp(PAUSES.0, PAUSES.1) };
        pause.max(self.scan_time * SCAN_SHARE).saturating_sub(self.scanned_at.elapsed())
    }
}

#[async_trait]
impl Source for Follow {
    fn partitions(&self) -> Vec<String> {
        self.files.iter().filter(|file| file.is_live || file.has_unread()).map(|file| file.name.clone()).collect()
    }

    async fn poll(&mut self, max_rows: usize) -> Result<Polled, Fault> {
        let has_news = |follow: &Self| !follow.moves.is_empty() || !follow.forgotten.is_empty();
        if !has_news(self) && self.until_scan(self.next_turn().is_some()).is_zero() {
            self.scan().await?;
        }
        if has_news(self) {
            // The engine has to see a partition listed, to know later that it has ended.
            return Ok(Polled { chunks: std::mem::take(&mut self.moves), resume: Resume::After(Duration::ZERO) });
        }
        Ok(match self.next_turn() {
            Some(index) => Polled { chunks: vec![self.read(index, max_rows).await?], resume: Resume::Now },
            None => Polled { chunks: Vec::new(), resume: Resume::After(self.until_scan(false)) },
        })
    }

    fn take_forgotten(&mut self) -> Vec<String> {
        std::mem::take(&mut self.forgotten)
    }

    /// A scan could move positions, which only a poll may do.
    async fn refresh_lag(&mut self) {
        if self.growth.1.elapsed() < PAUSES.1.max(self.scan_time * SCAN_SHARE) {
            return;
        }
        let known =
            Vec::from_iter(self.files.iter().filter_map(|it| Some((self.scanner.location(&it.name), it.stamp?))));
        let grown = |(location, before): (Location, Stamp)| {
            let now = Stamp::of(&location.real_path().ok()?.metadata().ok()?);
            Some(now.length.saturating_sub(if now.identity == before.identity { before.length } else { 0 }))
        };
        let bytes = blocking(move || Ok(known.into_iter().filter_map(grown).sum())).await;
        self.growth = (bytes.unwrap_or(self.growth.0), Instant::now());
    }

    fn lag(&self) -> Option<Lag> {
        Some(Lag::Bytes(self.lag_bytes + self.growth.0))
    }
}
