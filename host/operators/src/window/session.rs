//! Session windows.
//!
//! Panes are one gap long, so all the tuples of a pane are in one session, and adding a tuple never
//! has to join two. A pane is taken into its session once the clock is a gap past its last tuple.
//! By then nothing can be added to it, or come between it and the next.

use arashi_model::Fault;

use super::{
    close::{Closed, Closer, add_part, too_many_tuples},
    page::ENTRY_BYTES,
    progress::Session,
    stored::damaged,
};
use crate::limit;

pub fn pane_start(time: i64, gap: i64) -> i64 {
    time - time.rem_euclid(gap)
}

impl Closer<'_, '_> {
    pub(super) async fn extend_session(&mut self, gap: i64, clock: i64) -> Result<Option<Closed>, Fault> {
        self.progress.due = self.shelf.first()?.map(|pane| pane.last + gap);
        let Some(end) = self.progress.due.filter(|&end| end <= clock) else { return Ok(None) };
        let Some(pane) = self.shelf.take_first_before(i64::MAX)? else { return Ok(None) };
        let next = self.shelf.first()?;
        let goes_on = next.is_some_and(|next| next.first < end);
        (self.progress.sealed, self.progress.due) = (end, next.map(|next| next.last + gap));

        let fresh = Session { start: pane.first, stored_from: pane.start, bytes: 0, accumulator: None, failure: None };
        let mut session = self.progress.session.take().unwrap_or(fresh);
        session.bytes += pane.bytes;
        if session.bytes > limit::MAX_OUTPUT_BYTES {
            session.failure = Some(too_many_tuples().message);
        }
        if self.folder.is_none() && (!goes_on || session.failure.is_some()) {
            self.take_tuples(&mut session, pane.start + gap)?;
        }
        if !goes_on {
            [&session.accumulator, &pane.accumulator].into_iter().for_each(|part| add_part(self.parts, part));
            return Ok(Some(Closed { bounds: session.start..end, failure: session.failure.map(Fault::invalid) }));
        }
        if session.failure.is_none() {
            match self.merge(session.accumulator.take().as_ref(), pane.accumulator.as_ref()).await {
                Ok(merged) => session.accumulator = merged,
                Err(fault) => session.failure = Some(self.give_up(fault).await?.message),
            }
        }
        self.progress.session = Some(session);
        Ok(None)
    }

    fn take_tuples(&mut self, session: &mut Session, until: i64) -> Result<(), Fault> {
        let (mut bytes, mut sub_keys) = (0, Vec::new());
        self.shelf.chunks(session.stored_from..until, |sub_key, chunk| {
            self.parts.push_cell(Some(chunk));
            sub_keys.push(sub_key.to_vec());
            bytes += ENTRY_BYTES + chunk.len();
            // A session gives up with the pane that takes it past the limit.
            let fits = bytes <= 2 * limit::MAX_OUTPUT_BYTES;
            if fits { Ok(()) } else { Err(damaged("a session has more tuples than it could have taken")) }
        })?;
        sub_keys.into_iter().for_each(|sub_key| self.shelf.remove_chunk(sub_key));
        (session.stored_from, session.bytes) = (until, 0);
        Ok(())
    }
}
