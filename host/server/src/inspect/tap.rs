//! A live sample of a stream, which moves on to each new run of its topology.

use std::time::Duration;

use arashi_model::FaultKind;
use tokio::{sync::mpsc::Receiver, time::sleep};

use super::{Feed, Subject};
use crate::{
    ApiError,
    api::{Phase, TapFilter, TapRow},
    files::blocking,
};

const DEFAULT_RATE: u32 = 10;
const MAX_RATE: u32 = 1000;
/// How often it looks for the next run, while there is none.
const LOOK_EVERY: Duration = Duration::from_millis(20);

pub struct Tap {
    subject: Subject,
    filter: TapFilter,
    rows: Option<Receiver<String>>,
}

impl Tap {
    pub fn open(subject: Subject, filter: TapFilter) -> Result<Self, ApiError> {
        if filter.rate.is_some_and(|rate| !(1..=MAX_RATE).contains(&rate)) {
            return Err(ApiError::bad_request(format!("the rate must be from 1 to {MAX_RATE} rows a second")));
        }
        let mut tap = Self { subject, filter, rows: None };
        tap.rows = tap.attach()?;
        match tap.subject.phase() {
            Phase::Starting | Phase::Active | Phase::Draining => Ok(tap),
            phase => Err(tap.stopped(phase)),
        }
    }

    pub async fn send(mut self, feed: &Feed) -> Result<(), ApiError> {
        for _ in 0..self.filter.limit.unwrap_or(u64::MAX) {
            let Some(line) = self.next().await? else { break };
            let row: TapRow = serde_json::from_str(&line).map_err(anyhow::Error::from)?;
            let subject = self.subject.clone();
            let row = blocking(move || Ok(TapRow { values: subject.redact_json(row.values.get()), ..row })).await?;
            feed.send_lines(vec![row]).await?;
        }
        Ok(())
    }

    /// None once the topology's input has ended.
    async fn next(&mut self) -> Result<Option<String>, ApiError> {
        loop {
            if let Some(rows) = &mut self.rows
                && let Some(line) = rows.recv().await
            {
                return Ok(Some(line));
            }
            match self.subject.phase() {
                Phase::Finished => return Ok(None),
                phase @ (Phase::Halted | Phase::Killed | Phase::Deleted) => return Err(self.stopped(phase)),
                Phase::Starting | Phase::Active | Phase::Draining | Phase::Inactive => sleep(LOOK_EVERY).await,
            }
            self.rows = self.attach()?;
        }
    }

    /// None between runs.
    fn attach(&self) -> Result<Option<Receiver<String>>, ApiError> {
        let Some(engine) = self.subject.engine() else { return Ok(None) };
        let TapFilter { component, stream, rate, .. } = &self.filter;
        match engine.tap(component, stream.as_deref(), rate.unwrap_or(DEFAULT_RATE)) {
            Ok(rows) => Ok(Some(rows)),
            // The run has just ended. It cannot be out of taps, since a tenant has no more streams than it allows.
            Err(fault) if fault.kind == FaultKind::Unavailable => Ok(None),
            Err(fault) => Err(fault.into()),
        }
    }

    fn stopped(&self, phase: Phase) -> ApiError {
        ApiError::conflict(format!(
            "the topology `{}` is {phase}, so it emits nothing",
            self.subject.status().summary.name
        ))
    }
}
