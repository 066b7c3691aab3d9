//! Each topology's latest log lines, kept in memory across its revisions and halts.

mod ring;

use std::{collections::HashMap, sync::Arc, time::SystemTime};

use arashi_model::{Level, LogOutlet, MAX_LOG_LINE_BYTES, Tracing, shorten};
use parking_lot::Mutex;
use tokio::sync::watch;

use self::ring::{Line, Ring};
use crate::{
    api::{LogFilter, LogLevel, LogLine},
    mask_secrets,
    tenants::Tenant,
    timestamp,
};

/// The component that the server's own lines go by.
pub const SERVER: &str = "arashi";

#[derive(Default)]
pub struct Logs {
    by_name: Mutex<HashMap<(String, String), Arc<TopologyLog>>>,
}

#[derive(Default)]
pub struct TopologyLog {
    /// With none it is the user's own, and its lines go to the process's log as well.
    tenant: Option<Arc<Tenant>>,
    ring: watch::Sender<Ring>,
}

/// A place in one log. Writers never wait for it to move.
pub struct LogReader {
    ring: watch::Receiver<Ring>,
    filter: LogFilter,
    /// The number of the first line that it has not looked at.
    next: u64,
}

impl Logs {
    /// Its readers get the lines that are left, and then end.
    pub fn forget(&self, tenant: &Tenant, topology: &str) {
        if let Some(log) = self.by_name.lock().remove(&(tenant.name().to_owned(), topology.to_owned())) {
            log.ring.send_modify(|ring| ring.is_closed = true);
        }
    }

    pub fn outlet(&self, tenant: &Arc<Tenant>, topology: &str) -> Arc<TopologyLog> {
        let new = || Arc::new(TopologyLog { tenant: Some(tenant.clone()), ring: watch::Sender::default() });
        let mut by_name = self.by_name.lock();
        let log = by_name.entry((tenant.name().to_owned(), topology.to_owned())).or_insert_with(new);
        // A tenant inherits nothing from a deleted one of its name.
        if !log.tenant.as_ref().is_some_and(|own| Arc::ptr_eq(own, tenant)) {
            *log = new();
        }
        log.clone()
    }
}

impl TopologyLog {
    /// The latest lines that pass the filter, and a reader of those that follow them.
    pub fn read(&self, filter: LogFilter) -> (Vec<LogLine>, LogReader) {
        let mut reader = LogReader { ring: self.ring.subscribe(), filter, next: 0 };
        let (_, mut lines) = reader.catch_up();
        lines.drain(..lines.len().saturating_sub(reader.filter.limit.unwrap_or(usize::MAX)));
        (lines, reader)
    }
}

impl LogOutlet for TopologyLog {
    fn write(&self, level: Level, component: &str, task: usize, message: &str) {
        let message = match &self.tenant {
            Some(tenant) => tenant.redact(message),
            None => {
                Tracing.write(level, component, task, message);
                mask_secrets(message)
            }
        };
        let level = match level {
            Level::Debug => LogLevel::Debug,
            Level::Info => LogLevel::Info,
            Level::Warn => LogLevel::Warn,
            Level::Error => LogLevel::Error,
        };
        let message = shorten(message, MAX_LOG_LINE_BYTES).into();
        let line = Line { time: SystemTime::now(), level, component: component.into(), task, message };
        self.ring.send_modify(|ring| ring.push(line));
    }
}

impl LogReader {
    /// Waits for new lines. There are none once the topology is deleted.
    pub async fn next(&mut self) -> Option<Vec<LogLine>> {
        loop {
            let next = self.next;
            if self.ring.wait_for(|ring| ring.end() > next || ring.is_closed).await.ok()?.end() == next {
                return None;
            }
            let (missed, lines) = self.catch_up();
            if missed > 0 || !lines.is_empty() {
                return Some((missed > 0).then(|| notice(missed)).into_iter().chain(lines).collect());
            }
        }
    }

    /// Also gives the number of lines that were gone before it got to them.
    fn catch_up(&mut self) -> (u64, Vec<LogLine>) {
        let (missed, lines) = self.ring.borrow().since(self.next);
        self.next += missed + lines.len() as u64;
        (missed, lines.iter().filter(|line| passes(&self.filter, line)).map(|line| shown(line)).collect())
    }
}

fn passes(filter: &LogFilter, line: &Line) -> bool {
    let is_part_of = |wanted: &String| {
        line.component.strip_prefix(wanted).is_some_and(|step| step.is_empty() || step.starts_with('.'))
    };
    filter.level.is_none_or(|level| line.level >= level) && filter.component.as_ref().is_none_or(is_part_of)
}

fn shown(line: &Line) -> LogLine {
    LogLine {
        time: humantime::format_rfc3339_millis(line.time).to_string(),
        level: line.level,
        component: line.component.to_string(),
        task: line.task,
        message: line.message.to_string(),
        missed: None,
    }
}

fn notice(missed: u64) -> LogLine {
    LogLine {
        time: timestamp::now(),
        level: LogLevel::Warn,
        component: SERVER.to_owned(),
        task: 0,
        message: format!("{missed} lines were missed here: they were written faster than they were read"),
        missed: Some(missed),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_slow_reader_is_told_how_many_lines_it_missed() {
        let ring = watch::Sender::<Ring>::default();
        let mut reader = LogReader { ring: ring.subscribe(), filter: LogFilter::default(), next: 0 };
        for task in 0..1000 {
            let (time, message) = (SystemTime::now(), "x".repeat(1000).into());
            ring.send_modify(|it| it.push(Line { time, level: LogLevel::Info, component: "c".into(), task, message }));
        }
        ring.send_modify(|ring| ring.is_closed = true);
        let lines = reader.next().await.unwrap();
        assert!(lines[1..].iter().map(|line| line.task as u64).eq(lines[0].missed.unwrap()..1000));
        assert!(reader.next().await.is_none());
    }
}
