//! The stream of notices between two members, cut into numbered frames.
//!
//! A receiver grants credit for so many frames, which bounds what the transport holds. Every frame repeats its
//! number and the credit, and an idle link sends empty ones, so even the loss of the last frame shows.
//! Nothing is sent again: after a gap the run goes back to its last commit.

use std::{cmp::Ordering, collections::VecDeque};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::Outcome;

/// In frames.
const WINDOW: u64 = 16;
const MAX_PAYLOAD_BYTES: usize = 256 << 10;
const HEADER_BYTES: usize = 64;
const LENGTH_BYTES: usize = size_of::<u64>();

#[derive(Serialize, Deserialize)]
pub struct Frame {
    pub from: usize,
    pub content: Content,
}

#[derive(Serialize, Deserialize)]
pub enum Content {
    Piece(Piece),
    /// Its sender's share of the run has ended.
    Farewell(Outcome),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Piece {
    /// How many pieces came before it, not counting empty ones.
    number: u64,
    /// How many its receiver may have sent in all.
    credit: u64,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Broken {
    Gap,
    Garbled,
}

/// With its length in front.
pub fn encode(notice: &impl Serialize) -> Vec<u8> {
    let mut bytes = postcard::to_extend(notice, vec![0; LENGTH_BYTES]).expect("notices are plain data");
    let length = (bytes.len() - LENGTH_BYTES) as u64;
    bytes[..LENGTH_BYTES].copy_from_slice(&length.to_le_bytes());
    bytes
}

#[derive(Default)]
pub struct Link {
    payload_bytes: usize,
    unsent: VecDeque<Vec<u8>>,
    /// How much of the first of `unsent` has gone.
    offset: usize,
    backlog_bytes: usize,
    sent: u64,
    /// There is none until the other end is heard from, since it may not be listening before that.
    credit: u64,
    received: u64,
    granted: u64,
    /// The start of a notice.
    partial: Vec<u8>,
    owes_piece: bool,
}

impl Link {
    pub fn new(max_frame_bytes: usize) -> Self {
        let payload_bytes = max_frame_bytes.saturating_sub(HEADER_BYTES).clamp(1, MAX_PAYLOAD_BYTES);
        Self { payload_bytes, ..Self::default() }
    }

    pub fn queue(&mut self, encoded: Vec<Vec<u8>>) {
        self.backlog_bytes += encoded.iter().map(Vec::len).sum::<usize>();
        self.unsent.extend(encoded);
    }

    pub fn backlog_bytes(&self) -> usize {
        self.backlog_bytes
    }

    /// Has it send something, if only an empty piece.
    pub fn beat(&mut self) {
        self.owes_piece = true;
    }

    pub fn next_piece(&mut self) -> Option<Piece> {
        let size = if self.sent < self.credit { self.backlog_bytes.min(self.payload_bytes) } else { 0 };
        if !std::mem::take(&mut self.owes_piece) && size == 0 {
            return None;
        }
        let mut bytes = Vec::with_capacity(size);
        while let Some(first) = self.unsent.front().filter(|_| bytes.len() < size) {
            let end = first.len().min(self.offset + size - bytes.len());
            bytes.extend_from_slice(&first[self.offset..end]);
            self.offset = if self.unsent.pop_front_if(|first| first.len() == end).is_some() { 0 } else { end };
        }
        let number = self.sent;
        self.sent += u64::from(size > 0);
        self.backlog_bytes -= size;
        self.granted = self.received + WINDOW;
        Some(Piece { number, credit: self.granted, bytes })
    }

    /// Returns the notices that it completes.
    pub fn receive<T: DeserializeOwned>(&mut self, piece: Piece) -> Result<Vec<T>, Broken> {
        self.owes_piece |= self.credit == 0;
        self.credit = self.credit.max(piece.credit);
        match piece.number.cmp(&self.received) {
            Ordering::Greater => return Err(Broken::Gap),
            Ordering::Equal if !piece.bytes.is_empty() => self.received += 1,
            _ => return Ok(Vec::new()),
        }
        self.owes_piece |= self.received + WINDOW / 2 >= self.granted;
        if self.partial.is_empty() {
            self.partial = piece.bytes;
        } else {
            self.partial.extend(piece.bytes);
        }
        let (mut notices, mut rest) = (Vec::new(), &self.partial[..]);
        while let Some((length, after)) = rest.split_first_chunk()
            && let Some((encoded, after)) = after.split_at_checked(u64::from_le_bytes(*length) as usize)
        {
            notices.push(postcard::from_bytes(encoded).map_err(|_| Broken::Garbled)?);
            rest = after;
        }
        if !notices.is_empty() {
            self.partial = rest.to_vec();
        }
        Ok(notices)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pieces(link: &mut Link) -> Vec<Piece> {
        std::iter::from_fn(|| link.next_piece()).collect()
    }

    fn connected() -> (Link, Link) {
        let (mut near, mut far) = (Link::new(HEADER_BYTES + 20), Link::new(HEADER_BYTES + 20));
        far.beat();
        near.receive::<String>(far.next_piece().unwrap()).unwrap();
        (near, far)
    }

    #[test]
    fn notices_of_any_size_arrive_once_and_in_order_within_the_credit() {
        let (mut random, (mut near, mut far)) = (fastrand::Rng::with_seed(1), connected());
        let sent: Vec<String> = (0..200).map(|number| number.to_string().repeat(random.usize(..60))).collect();
        near.queue(sent.iter().map(encode).collect());
        let mut heard: Vec<String> = Vec::new();
        while near.backlog_bytes() > 0 {
            let burst = pieces(&mut near);
            assert!((1..=WINDOW as usize).contains(&burst.len()));
            for (index, piece) in burst.iter().enumerate() {
                heard.extend(far.receive(piece.clone()).unwrap());
                heard.extend(far.receive(burst[random.usize(..=index)].clone()).unwrap());
            }
            pieces(&mut far).into_iter().for_each(|piece| drop(near.receive::<String>(piece).unwrap()));
        }
        assert_eq!(heard, sent);
    }

    #[test]
    fn the_next_beat_shows_that_the_last_piece_was_lost() {
        let (mut near, mut far) = connected();
        near.queue(vec![encode(&"lost")]);
        assert_eq!(pieces(&mut near).len(), 1);
        near.beat();
        assert_eq!(far.receive::<String>(near.next_piece().unwrap()), Err(Broken::Gap));
    }
}
