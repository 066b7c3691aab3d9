//! Numbered lines, of which the oldest make room for the newest. An empty one allocates nothing.

use std::{collections::VecDeque, sync::Arc, time::SystemTime};

use crate::api::LogLevel;

const MAX_BYTES: usize = 256 << 10;

pub struct Line {
    pub time: SystemTime,
    pub level: LogLevel,
    pub component: Box<str>,
    pub task: usize,
    pub message: Box<str>,
}

#[derive(Default)]
pub struct Ring {
    /// Shared, so that a reader copies no text while it keeps writers out.
    lines: VecDeque<Arc<Line>>,
    /// The number of the oldest line.
    start: u64,
    bytes: usize,
    pub is_closed: bool,
}

impl Line {
    fn bytes(&self) -> usize {
        size_of::<Self>() + self.component.len() + self.message.len()
    }
}

impl Ring {
    pub fn push(&mut self, line: Line) {
        self.bytes += line.bytes();
        self.lines.push_back(Arc::new(line));
        while self.bytes > MAX_BYTES
            && let Some(oldest) = self.lines.pop_front()
        {
            self.bytes -= oldest.bytes();
            self.start += 1;
        }
    }

    /// The number that the next line will have.
    pub fn end(&self) -> u64 {
        self.start + self.lines.len() as u64
    }

    /// Of the lines from this number on: how many are gone, and the rest.
    pub fn since(&self, number: u64) -> (u64, Vec<Arc<Line>>) {
        let seen = number.saturating_sub(self.start) as usize;
        (self.start.saturating_sub(number), self.lines.iter().skip(seen).cloned().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_gets_each_line_once_or_is_told_that_it_missed_it() {
        let (mut ring, mut next, mut all_missed) = (Ring::default(), 0, 0);
        assert_eq!(ring.lines.capacity(), 0);
        for task in 0..5000_usize {
            let message = "x".repeat(task * 7919 % 4096).into();
            ring.push(Line { time: SystemTime::now(), level: LogLevel::Info, component: "c".into(), task, message });
            assert!(ring.lines.iter().map(|line| line.bytes()).sum::<usize>() <= MAX_BYTES);
            // The gaps between reads grow until the ring cannot span them.
            if task.isqrt().pow(2) == task {
                let (missed, lines) = ring.since(next);
                assert!(lines.iter().map(|line| line.task as u64).eq(next + missed..=task as u64));
                (next, all_missed) = (ring.end(), all_missed + missed);
            }
        }
        assert!(all_missed > 0);
    }
}
