//! One task's deliveries, each held against its series' mark.

use std::sync::Arc;

use arashi_model::{Call, Charge, Effects, Event, Fault, FaultKind, Level, Operator, OperatorFactory, Task, Tuples};
use async_trait::async_trait;
use tokio::time::Instant;

use super::{Settings, connection::Connection, marks::Mark, transaction::write_rows};
use crate::{link::within, progress::Progress};

pub(super) struct Postgres(pub(super) Arc<Settings>);

#[async_trait]
impl OperatorFactory for Postgres {
    async fn open(&self, task: &Task, _: Option<&[u8]>) -> Result<Box<dyn Operator>, Fault> {
        let settings = self.0.clone();
        let connection =
            within(settings.timeout, &settings.server(), Connection::open(&settings, &task.inputs)).await?;
        Ok(Box::new(Writer {
            settings,
            task: task.clone(),
            connection: Some(connection),
            progress: Progress::default(),
        }))
    }
}

struct Writer {
    settings: Arc<Settings>,
    task: Task,
    connection: Option<Connection>,
    progress: Progress,
}

#[async_trait]
impl Operator for Writer {
    async fn call(&mut self, call: Call<'_>) -> Result<Effects, Fault> {
        let Event::Deliver { tuples, series, first } = call.event else { return Ok(Effects::consumed(call.items())) };
        let (limit, server) = (self.settings.timeout, self.settings.server());
        let settled = self.progress.on_offer(series, first);
        // It has worked before, so even a table that has gone is likely to come back.
        let delivered = within(limit, &server, self.deliver(tuples, series, first as i64, settled as i64)).await;
        let effects = delivered.map_err(|fault| Fault::new(FaultKind::Unavailable, fault.message))?;
        self.progress.on_delivered(series, effects.consumed);
        Ok(effects)
    }

    async fn flush(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        self.progress.on_flush();
        Ok(None)
    }
}

impl Writer {
    /// Any fault drops the connection, which undoes the transaction. The next one reads the catalog afresh.
    async fn deliver(&mut self, tuples: Tuples<'_>, series: &str, first: i64, settled: i64) -> Result<Effects, Fault> {
        let deadline = Instant::now() + self.settings.timeout / 4;
        let connection = match self.connection.take_if(|connection| !connection.link.is_closed()) {
            Some(connection) => connection,
            None => {
                self.connection = None;
                Connection::open(&self.settings, &self.task.inputs).await?
            }
        };
        connection.begin(tuples.input).await?;
        let mark = connection.marks.lock(&connection.client, series, first).await?;
        let mut mark = self.reconcile(mark, first);

        // Rows behind the mark are a delivery of their own. Those that were rejected are tried again,
        // since their dead letters were not committed, and what refused them may have been mended.
        let number = |row: usize| first + row as i64;
        let repeated = usize::try_from(mark.next_row - first).unwrap_or(0).min(tuples.batch.rows);
        let offered = if repeated > 0 { repeated } else { tuples.batch.rows };
        let is_due = |row: &usize| repeated == 0 || mark.rejected.binary_search(&number(*row)).is_ok();
        let mut charge = Charge::new(self.task.memory.clone());
        let rows = (0..offered).filter(is_due);
        let mut written =
            write_rows(&connection, tuples.input, tuples.batch, rows.clone(), deadline, &mut charge).await?;
        let mut consumed = written.stopped_at.unwrap_or(offered);

        let has_failed = |row: usize| written.failures.binary_search_by_key(&row, |(it, _)| *it as usize).is_ok();
        let is_upsert_again = repeated > 0 && !self.settings.key.is_empty();
        match rows.take_while(|&row| is_upsert_again && row < consumed).find(|&row| !has_failed(row)) {
            // It may have replaced a later row of its key, so all that follows it is written again.
            Some(mended) => (consumed, mark.next_row) = (mended + 1, number(mended + 1)),
            None => mark.next_row = mark.next_row.max(number(consumed)),
        }
        written.failures.retain(|(row, _)| (*row as usize) < consumed);
        mark.settled = settled;
        mark.rejected.retain(|it| (settled..first).contains(it) || (number(consumed)..mark.next_row).contains(it));
        mark.rejected.extend(written.failures.iter().map(|(row, _)| number(*row as usize)));
        mark.rejected.sort_unstable();
        connection.marks.store(&connection.client, series, &mark).await?;
        connection.run("COMMIT").await?;
        self.connection = Some(connection);
        Ok(Effects { failures: written.failures, ..Effects::consumed(consumed) })
    }

    /// A mark that cannot belong to this history means that one side has gone back to a copy of its data.
    fn reconcile(&self, mark: Mark, first: i64) -> Mark {
        let warning = if first < mark.settled {
            "the data folder is older than the database, so rows that the table has may be written again".to_owned()
        } else if mark.next_row < first {
            format!("the database has lost {} rows that it had committed; was it restored?", first - mark.next_row)
        } else {
            return mark;
        };
        self.task.log.write(Level::Warn, self.task.index, &warning);
        Mark { next_row: first, settled: first, rejected: Vec::new() }
    }
}
