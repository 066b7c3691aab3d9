//! Dead letters are stored with the commit that loses their tuples, and reported after it.

use std::collections::BTreeMap;

use arashi_model::{Fault, Level};

use super::{Coordinator, commit::insist};
use crate::stored::{Key, Kind, Letter, Records, scan_letters};

/// The store keeps the newest, up to both of these.
const MAX_KEPT: usize = 10_000;
const MAX_KEPT_BYTES: usize = 64 << 20;

pub struct Letters {
    /// The size of each that is stored, by number. It is read when the first new one comes.
    sizes: Option<BTreeMap<u64, usize>>,
    unfit_revivals: Vec<u64>,
}

impl Letters {
    pub fn new(unfit_revivals: Vec<u64>) -> Self {
        Self { sizes: None, unfit_revivals }
    }

    pub fn forget(&mut self, number: u64, records: &mut Records) {
        records.remove_letter(number);
        self.sizes.as_mut().and_then(|sizes| sizes.remove(&number));
    }
}

impl Coordinator {
    pub(super) fn store_dead_letters(&mut self, letters: &[Letter], records: &mut Records) -> Result<(), Fault> {
        for number in self.letters.unfit_revivals.drain(..) {
            records.remove(Key::numbered(Kind::Revival, number));
            let warning = format!("dead letter {number} was not replayed: its component, input or fields have changed");
            self.run.log.write(Level::Warn, 0, &warning);
        }
        if letters.is_empty() {
            return Ok(());
        }
        let mut sizes = self.letters.sizes.take().map_or_else(|| self.read_sizes(), Ok)?;
        let meta = &mut self.meta.now;
        for letter in letters {
            records.put(Key::numbered(Kind::DeadLetter, meta.next_letter), letter);
            sizes.insert(meta.next_letter, letter.json.len());
            meta.next_letter += 1;
        }
        // Those of this commit stay until they have been reported, however many they are.
        let mut bytes: usize = sizes.values().sum();
        while (sizes.len() > MAX_KEPT || bytes > MAX_KEPT_BYTES)
            && let Some(oldest) = sizes.first_entry().filter(|oldest| *oldest.key() < meta.unreported_letter)
        {
            records.remove_letter(*oldest.key());
            bytes -= oldest.remove();
        }
        self.letters.sizes = Some(sizes);
        Ok(())
    }

    fn read_sizes(&self) -> Result<BTreeMap<u64, usize>, Fault> {
        let mut sizes = BTreeMap::new();
        scan_letters(&*self.run.environment.store, None, |number, letter| {
            sizes.insert(number, letter.json.len());
            Ok(true)
        })?;
        Ok(sizes)
    }

    /// `lines` are all that have not been reported.
    pub(super) async fn report_dead_letters(&mut self, lines: Vec<Vec<u8>>) -> Result<(), Fault> {
        if lines.is_empty() {
            return Ok(());
        }
        if let Some(outlet) = &self.run.environment.dead_letters {
            insist(&self.run, "dead letters", || std::future::ready(outlet.write(&lines))).await?;
        }
        self.meta.now.unreported_letter = self.meta.now.next_letter;
        self.run.mark_dirty();
        Ok(())
    }

    /// Reports those that a crash may have kept from being reported.
    pub(super) async fn report_stored_dead_letters(&mut self) -> Result<(), Fault> {
        let mut lines = Vec::new();
        scan_letters(&*self.run.environment.store, self.meta.now.unreported_letter.checked_sub(1), |_, letter| {
            lines.push(letter.json);
            Ok(true)
        })?;
        self.report_dead_letters(lines).await
    }
}
