//! Dead letters are stored with the commit that loses their tuples, and reported after it.

use arashi_model::Fault;

use super::{Coordinator, commit::insist};
use crate::stored::{Key, Kind, Records, scan};

/// The store keeps the newest, up to both of these.
const MAX_KEPT: u64 = 10_000;
const MAX_KEPT_BYTES: u64 = 64 << 20;

fn key(number: u64) -> Key {
    Key::new(Kind::DeadLetter).number(number)
}

impl Coordinator {
    pub(super) fn store_dead_letters(&mut self, letters: &[Vec<u8>], records: &mut Records) -> Result<(), Fault> {
        let log = &mut self.meta.0.dead_letters;
        for letter in letters {
            records.put_bytes(key(log.next), letter.clone());
            (log.next, log.bytes) = (log.next + 1, log.bytes + letter.len() as u64);
        }
        let is_over =
            |first: u64, bytes: u64| first < log.reported && (log.next - first > MAX_KEPT || bytes > MAX_KEPT_BYTES);
        let (mut first, mut bytes) = (log.first, log.bytes);
        if is_over(first, bytes) {
            scan(&*self.run.environment.store, Kind::DeadLetter, first.checked_sub(1).map(key), |_, letter| {
                records.remove(key(first));
                (first, bytes) = (first + 1, bytes.saturating_sub(letter.len() as u64));
                Ok(is_over(first, bytes))
            })?;
        }
        (log.first, log.bytes) = (first, bytes);
        Ok(())
    }

    pub(super) async fn report_dead_letters(&mut self, letters: &[Vec<u8>]) -> Result<(), Fault> {
        if !letters.is_empty() {
            if let Some(outlet) = &self.run.environment.dead_letters {
                insist(&self.run, "dead letters", || std::future::ready(outlet.write(letters))).await?;
            }
            self.meta.0.dead_letters.reported += letters.len() as u64;
            self.run.mark_dirty();
        }
        Ok(())
    }

    /// Reports those that a crash may have kept from being reported.
    pub(super) async fn report_stored_dead_letters(&mut self) -> Result<(), Fault> {
        let (after, mut letters) = (self.meta.0.dead_letters.reported.checked_sub(1).map(key), Vec::new());
        scan(&*self.run.environment.store, Kind::DeadLetter, after, |_, letter| {
            letters.push(letter);
            Ok(true)
        })?;
        self.report_dead_letters(&letters).await
    }
}
