//! Gives up on a tuple, and never in silence.

use arashi_model::{DeadLetter, Guarantee, Level, Origin, Sender, Value, json, shorten};
use serde_json::value::RawValue;

use super::Worker;
use crate::{
    Outcome,
    acking::{Ledger, Root},
    stored::{Letter, OnStream, Tuple},
};

/// The dead letters that one task may gather between commits.
const MAX_GATHERED_BYTES: usize = 4 << 20;
/// A letter with larger values keeps only their start, since it is in memory until its commit.
const MAX_VALUES_BYTES: usize = 256 << 10;
const KEPT_START_BYTES: usize = 16 << 10;
const LOGGED_VALUES_BYTES: usize = 200;

pub struct Casualty {
    /// A JSON object.
    pub values: String,
    /// The input that it came by.
    pub input: Option<usize>,
    pub root: Root,
    /// Of a tuple that has no root.
    pub origin: Option<Origin>,
    /// What a replay would give the component.
    pub tuple: Option<Tuple>,
}

impl Casualty {
    /// One that cannot be replayed.
    pub fn new(values: String, root: Root) -> Self {
        Self { values, input: None, root, origin: None, tuple: None }
    }
}

impl Worker {
    /// For a tuple that a bolt failed: a dead letter, or under `best-effort` a counted drop.
    pub fn give_up(&mut self, casualty: Casualty, reason: &str, attempts: u32) -> Result<(), Outcome> {
        let is_replayed = |ledger: &mut Ledger| casualty.root.is_tree() && ledger.attempt(casualty.root).is_none();
        if self.run.with_ledger(is_replayed) == Some(true) {
            // Its tree has already failed elsewhere, so it will come again.
            return Ok(());
        }
        if self.run.guarantee() != Guarantee::BestEffort {
            return self.dead_letter(casualty, reason, attempts);
        }
        self.meter().dropped.add(1);
        let origin = casualty.origin.or_else(|| self.run.condemn(casualty.root, reason));
        self.report("dropped", &casualty.values, origin.as_ref(), reason)
    }

    pub fn dead_letter(&mut self, mut casualty: Casualty, reason: &str, attempts: u32) -> Result<(), Outcome> {
        let origin = casualty.origin.take().or_else(|| self.run.condemn(casualty.root, reason));
        self.meter().dead_letters.add(1);
        self.report("dead letter", &casualty.values, origin.as_ref(), reason)?;
        let key_bytes = casualty.tuple.as_ref().and_then(|tuple| tuple.key.as_ref()).map_or(0, Vec::len);
        if casualty.values.len().max(key_bytes) > MAX_VALUES_BYTES {
            casualty.values =
                serde_json::json!({ "too-large": shorten(casualty.values, KEPT_START_BYTES) }).to_string();
            casualty.tuple = None;
        }
        let input = casualty.input.map(|input| &self.task.inputs[input]);
        let letter = DeadLetter {
            component: self.task.component.clone(),
            task: self.task.index,
            reason: reason.to_owned(),
            attempts,
            values: RawValue::from_string(casualty.values).unwrap_or_default(),
            from: input.map(|input| Sender { component: input.component.clone(), stream: input.stream.clone() }),
            origin,
            at: rfc3339(self.run.now()),
        };
        let json = serde_json::to_vec(&letter).expect("a dead letter is plain data");
        self.dead_letter_bytes +=
            json.len() + casualty.tuple.as_ref().map_or(0, |tuple| tuple.batch.bytes() + key_bytes);
        let tuple = input.cloned().zip(casualty.tuple).map(|(from, tuple)| OnStream::new(from, tuple));
        self.snapshot.dead_letters.push(Letter { json, tuple });
        Ok(())
    }

    /// Any success ends the component's streak.
    pub fn count_successes(&self, any: bool) {
        if any {
            self.counters().streak.end();
        }
    }

    pub fn has_many_dead_letters(&self) -> bool {
        self.dead_letter_bytes > MAX_GATHERED_BYTES
    }

    /// Logs a loss, and halts if the component has had too many in a row.
    fn report(&self, fate: &str, values: &str, origin: Option<&Origin>, reason: &str) -> Result<(), Outcome> {
        self.run.mark_dirty();
        let describe = || {
            let values = shorten(values.to_owned(), LOGGED_VALUES_BYTES);
            let origin = origin.map(|origin| format!(" from {origin}")).unwrap_or_default();
            format!("{values}{origin}: {reason}")
        };
        self.task.log.write_about(Level::Warn, self.task.index, reason, || format!("{fate}: {}", describe()));
        let streak = self.counters().streak.lengthen();
        if streak < self.run.graph.settings.dead_letter_streak {
            return Ok(());
        }
        Err(Outcome::Halted(format!(
            "{}: {streak} tuples in a row failed, so it was stopped before it could use up the input; fix it and run \
             again, or raise `dead-letter-streak`. The last was {}",
            self.task.component,
            describe()
        )))
    }
}

fn rfc3339(time: i64) -> String {
    let mut text = Vec::new();
    json::write_value(&mut text, Value::Timestamp(time));
    String::from_utf8_lossy(&text).trim_matches('"').to_owned()
}
