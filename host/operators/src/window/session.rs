//! Session windows.
//!
//! Panes are one gap long, so all the tuples of a pane are in one session, and adding a tuple never
//! has to join two. A pane is taken into its session once the clock is a gap past its last tuple.
//! By then nothing can be added to it, or come between it and the next.

use arashi_model::Fault;

use super::{
    close::{Closed, Closer, too_many_tuples},
    progress::Session,
    shelf::{ENTRY_BYTES, Pane, damaged},
};
use crate::limit;

pub fn pane_start(time: i64, gap: i64) -> i64 {
    time - time.rem_euclid(gap)
}

impl Closer<'_> {
    pub(super) async fn extend_session(&mut self, gap: i64, clock: i64) -> Result<Option<Closed>, Fault> {
        let panes = self.shelf.first(self.progress.oldest..i64::MAX, 2)?;
        self.progress.due = panes.first().map(|pane| pane.last + gap);
        let Some(pane) = panes.first().filter(|pane| pane.last + gap <= clock) else { return Ok(None) };
        let (end, next) = (pane.last + gap, panes.get(1));
        self.progress.sealed = end;
        self.progress.oldest = next.map_or(i64::MAX, |next| next.start);
        self.progress.due = next.map(|next| next.last + gap);

        let mut session = self.take_in(pane).await?;
        let goes_on = next.is_some_and(|next| next.first < end);
        let mut packed = None;
        if self.folder.is_none() && (!goes_on || session.failure.is_some()) {
            packed = Some(self.take_tuples(&mut session, pane.start + gap)?);
        }
        if goes_on {
            self.progress.session = Some(session);
            return Ok(None);
        }
        let contents = session.failure.map_or(Ok(packed.or(session.accumulator)), |reason| Err(Fault::invalid(reason)));
        Ok(Some(Closed { bounds: session.start..end, contents }))
    }

    async fn take_in(&mut self, pane: &Pane) -> Result<Session, Fault> {
        let fresh = Session { start: pane.first, stored_from: pane.start, bytes: 0, accumulator: None, failure: None };
        let mut session = self.progress.session.take().unwrap_or(fresh);
        self.shelf.remove_pane(pane);
        session.bytes += pane.bytes;
        if session.bytes > limit::MAX_OUTPUT_BYTES {
            session.failure = Some(too_many_tuples().message);
        }
        if session.failure.is_none() {
            match self.merge(&[session.accumulator.take().as_deref(), pane.accumulator.as_deref()]).await {
                Ok(merged) => session.accumulator = merged,
                Err(fault) => session.failure = Some(self.give_up(fault).await?.message),
            }
        }
        Ok(session)
    }

    fn take_tuples(&mut self, session: &mut Session, until: i64) -> Result<Vec<u8>, Fault> {
        let (mut packed, mut sub_keys) = (Vec::new(), Vec::new());
        self.shelf.chunks(session.stored_from..until, |sub_key, chunk| {
            packed.extend_from_slice(chunk);
            sub_keys.push(sub_key.to_vec());
            // A session gives up with the pane that takes it past the limit.
            let fits = packed.len() + sub_keys.len() * ENTRY_BYTES <= 2 * limit::MAX_OUTPUT_BYTES;
            if fits { Ok(()) } else { Err(damaged("a session has more tuples than it could have taken")) }
        })?;
        sub_keys.into_iter().for_each(|sub_key| self.shelf.remove_chunk(sub_key));
        (session.stored_from, session.bytes) = (until, 0);
        Ok(packed)
    }
}
