//! Listing, replaying and purging a topology's dead letters.

use std::sync::Arc;

use arashi_engine::dead_letters::{self as stored, StoredLetter};
use arashi_model::{Fault, Store};
use arashi_state::KvStore;
use tokio::{runtime::Handle, task::spawn_blocking};

use super::{Readers, Subject};
use crate::{
    ApiError, App,
    api::{
        DeadLetterChoice, DeadLetterInfo, DeadLetterOrigin, DeadLetterPage, DeadLetterRange, DeadLetterSender,
        DeadLettersPurged, DeadLettersReplayed, Phase,
    },
    tenants::Tenant,
    topologies::Topology,
};

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 1000;

pub async fn list(subject: &Subject, range: DeadLetterRange) -> Result<DeadLetterPage, ApiError> {
    let (store, owner) = (subject.store().await?, subject.clone());
    let read = move || {
        let letters = stored::list(&*store, range.after, range.limit.unwrap_or(DEFAULT_LIMIT).clamp(1, MAX_LIMIT))?;
        let last = letters.last().map(|letter| letter.number);
        let has_more = last.is_some() && !stored::list(&*store, last, 1)?.is_empty();
        let letters = letters.into_iter().map(|letter| shown(&owner, letter)).collect();
        Ok(DeadLetterPage { letters, next: last.filter(|_| has_more) })
    };
    subject.read(read).await
}

/// Those of a tenant's topology, to be changed.
pub struct DeadLetters<'a> {
    readers: &'a Readers,
    tenant: &'a Arc<Tenant>,
    topology: Arc<Topology>,
}

impl<'a> DeadLetters<'a> {
    pub fn of(app: &'a App, tenant: &'a Arc<Tenant>, topology: &str) -> Result<Self, ApiError> {
        Ok(Self { readers: &app.readers, tenant, topology: app.topologies.get(tenant, topology)? })
    }

    pub async fn replay(&self, choice: DeadLetterChoice) -> Result<DeadLettersReplayed, ApiError> {
        let mut result = stored::Replayed::default();
        if let Some(numbers) = self.chosen(choice).await? {
            let replay = |store: Arc<KvStore>| apart(async move { stored::replay(&*store, numbers.as_deref()).await });
            result = self.topology.while_stopped(replay).await?;
        }
        // Nobody stopped a finished topology: it only ran out of work, and now it has some.
        if result.replayed > 0 && self.phase() == Phase::Finished {
            self.topology.activate().await?;
        }
        Ok(DeadLettersReplayed { replayed: result.replayed, refused: result.refused, status: self.phase() })
    }

    pub async fn purge(&self, choice: DeadLetterChoice) -> Result<DeadLettersPurged, ApiError> {
        let Some(numbers) = self.chosen(choice).await? else { return Ok(DeadLettersPurged { purged: 0 }) };
        let purge = |store: Arc<KvStore>| apart(async move { stored::purge(&*store, numbers.as_deref()).await });
        Ok(DeadLettersPurged { purged: self.topology.while_stopped(purge).await? })
    }

    /// None if there is nothing to stop the topology for. Otherwise the numbers, or none for all.
    async fn chosen(&self, choice: DeadLetterChoice) -> Result<Option<Option<Vec<u64>>>, ApiError> {
        let DeadLetterChoice { numbers, all } = choice;
        if all != numbers.is_empty() || numbers.len() > MAX_LIMIT {
            return Err(ApiError::bad_request(format!("give either up to {MAX_LIMIT} `numbers`, or `\"all\": true`")));
        }
        let store = self.topology.store().await?;
        let check = move || {
            for &number in &numbers {
                if first_after(&*store, number.checked_sub(1))? != Some(number) {
                    return Err(ApiError::not_found(format!("there is no dead letter {number}; nothing was changed")));
                }
            }
            Ok(first_after(&*store, None)?.map(|_| (!all).then_some(numbers)))
        };
        self.readers.read(self.tenant, check).await
    }

    fn phase(&self) -> Phase {
        self.topology.status().summary.status
    }
}

/// For an edit that blocks as it reads. It takes no reader's turn, because a stopped topology is waiting for it.
async fn apart<T: Send + 'static>(edit: impl Future<Output = Result<T, Fault>> + Send + 'static) -> Result<T, Fault> {
    let edited = spawn_blocking(move || Handle::current().block_on(edit)).await;
    edited.unwrap_or_else(|error| Err(Fault::fatal(error.to_string())))
}

fn first_after(store: &dyn Store, after: Option<u64>) -> Result<Option<u64>, ApiError> {
    Ok(stored::list(store, after, 1)?.first().map(|letter| letter.number))
}

fn shown(subject: &Subject, StoredLetter { number, letter, can_replay }: StoredLetter) -> DeadLetterInfo {
    DeadLetterInfo {
        number,
        at: letter.at,
        component: letter.component,
        task: letter.task,
        reason: subject.redact(&letter.reason),
        attempts: letter.attempts,
        values: subject.redact_json(letter.values.get()),
        from: letter.from.map(|from| DeadLetterSender { component: from.component, stream: from.stream }),
        origin: letter.origin.map(|origin| DeadLetterOrigin {
            component: origin.component,
            partition: subject.redact(&origin.partition),
            place: origin.place.map(|place| subject.redact(&place)),
        }),
        can_replay,
    }
}
