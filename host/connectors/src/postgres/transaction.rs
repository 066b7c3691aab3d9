//! Writes some rows inside a transaction, and finds those that the table refuses.

use std::{
    ops::{Range, RangeInclusive},
    pin::pin,
};

use arashi_model::{Batch, Charge, Fault, FaultKind};
use bytes::Bytes;
use futures_util::{SinkExt, TryFutureExt};
use tokio::{time::Instant, try_join};
use tokio_postgres::{Client, Statement, types::Type};

use super::{connection::Connection, copy_text, error::fault, table::Target};

const MAX_TEXT_BYTES: usize = 8 << 20;
/// The server starts on the first piece while the rest is on its way.
const PIECE_BYTES: usize = 64 << 10;
/// Each is a subtransaction, and a server slows down when one transaction has more than 64 that last.
const MAX_KEPT_ATTEMPTS: usize = 60;
const MAX_FAILURES: usize = 256;

pub struct Written {
    /// The first row that was not got to, if there is one.
    pub stopped_at: Option<usize>,
    /// In order.
    pub failures: Vec<(u32, Fault)>,
}

/// Writes as many of these rows as it can by `deadline`, and at least deals with one.
pub async fn write_rows(
    connection: &Connection,
    input: usize,
    batch: &Batch,
    rows: impl Iterator<Item = usize>,
    deadline: Instant,
    charge: &mut Charge,
) -> Result<Written, Fault> {
    let target = &connection.targets[input];
    let (mut written, mut text) = (Written { stopped_at: None, failures: Vec::new() }, Vec::new());
    // Each line's row, and where the line starts.
    let mut lines = Vec::new();
    for row in rows {
        let start = text.len();
        if start > MAX_TEXT_BYTES || written.failures.len() >= MAX_FAILURES {
            written.stopped_at = Some(row);
            break;
        }
        match copy_text::write_row(&mut text, target, batch, row) {
            Ok(()) => lines.push((row, start)),
            Err(fault) => written.failures.push((row as u32, fault)),
        }
    }
    // Never refused: writing is what makes room.
    charge.set(text.capacity() + size_of_val(&lines[..]));
    let text = Bytes::from(text);
    let start_of = |line: usize| lines.get(line).map_or(text.len(), |&(_, start)| start);

    let (copy, ()) = try_join!(connection.client.prepare(&target.copy).map_err(fault), connection.run("SAVEPOINT s"))?;
    // The next span to try comes last. One that fails is halved, until a line fails alone.
    let mut spans: Vec<Range<usize>> = Vec::from_iter((!lines.is_empty()).then_some(0..lines.len()));
    let (mut kept, mut renew) = (0, target.upsert.as_ref().map(|upsert| &upsert.renew));
    while let Some(span) = spans.pop() {
        let (first, last) = (lines[span.start].0, lines[span.end - 1].0);
        let is_spent = kept >= MAX_KEPT_ATTEMPTS || written.failures.len() >= MAX_FAILURES || Instant::now() > deadline;
        if span.start > 0 && is_spent {
            written.stopped_at = Some(first);
            written.failures.retain(|(row, _)| (*row as usize) < first);
            break;
        }
        let part = text.slice(start_of(span.start)..start_of(span.end));
        match write(&connection.client, target, &copy, part, first..=last).await {
            Ok(()) if spans.is_empty() => {}
            Ok(()) => {
                kept += 1;
                connection.run("RELEASE s; SAVEPOINT s").await?;
            }
            Err(fault) if fault.kind == FaultKind::Invalid => {
                connection.run("ROLLBACK TO s").await?;
                // A column may have been widened since the temporary table was made.
                if let Some(renew) = renew.take() {
                    connection.run(&format!("{renew} RELEASE s; SAVEPOINT s")).await?;
                    spans.push(span);
                    continue;
                }
                let middle = span.start.midpoint(span.end);
                match span.len() {
                    1 => written.failures.push((first as u32, fault)),
                    _ => spans.extend([middle..span.end, span.start..middle]),
                }
            }
            Err(fault) => return Err(fault),
        }
    }
    written.failures.sort_by_key(|(row, _)| *row);
    Ok(written)
}

pub async fn write(
    client: &Client,
    target: &Target,
    copy: &Statement,
    mut text: Bytes,
    rows: RangeInclusive<usize>,
) -> Result<(), Fault> {
    let mut copy = pin!(client.copy_in(copy).await.map_err(fault)?);
    while !text.is_empty() {
        copy.feed(text.split_to(text.len().min(PIECE_BYTES))).await.map_err(fault)?;
    }
    copy.finish().await.map_err(fault)?;
    if let Some(upsert) = &target.upsert {
        let (first, last) = (*rows.start() as i32, *rows.end() as i32);
        client.execute_typed(&upsert.merge, &[(&first, Type::INT4), (&last, Type::INT4)]).await.map_err(fault)?;
    }
    Ok(())
}
