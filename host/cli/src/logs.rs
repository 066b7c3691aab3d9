//! Log lines on stderr: `2030-01-02T03:04:05.678Z warn  split[0]: message`, or as JSON.

use std::{fmt, fmt::Write, io, time::SystemTime};

use tracing::{
    Event, Subscriber,
    field::{Field, Visit},
};
use tracing_subscriber::{
    Layer,
    filter::{LevelFilter, Targets},
    layer::Context,
    prelude::*,
};

use crate::{
    arguments::{LogFormat, LogLevel},
    terminal,
};

pub fn start(level: LogLevel, format: LogFormat) {
    let level = match level {
        LogLevel::Debug => LevelFilter::DEBUG,
        LogLevel::Info => LevelFilter::INFO,
        LogLevel::Warn => LevelFilter::WARN,
        LogLevel::Error => LevelFilter::ERROR,
    };
    // Libraries' events are left out: they may quote a tenant's data or credentials, and nothing bounds them.
    let ours = tracing_subscriber::registry().with(Targets::new().with_target("arashi", level));
    let json =
        || tracing_subscriber::fmt::layer().json().flatten_event(true).with_target(false).with_writer(|| JsonLine);
    match format {
        LogFormat::Text => ours.with(Stderr).init(),
        LogFormat::Json => ours.with(json()).init(),
    }
}

/// It is given each event whole.
struct JsonLine;

impl io::Write for JsonLine {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        terminal::say_json(String::from_utf8_lossy(event).trim_end());
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Stderr;

impl<S: Subscriber> Layer<S> for Stderr {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut parts = Parts::default();
        event.record(&mut parts);
        let Parts { component, task, message, others } = parts;
        let time = humantime::format_rfc3339_millis(SystemTime::now());
        let level = event.metadata().level().as_str().to_ascii_lowercase();
        let colon = if component.is_empty() { "" } else { ": " };
        terminal::say(&format!("{time} {level:5} {component}{task}{colon}{}{others}", message.trim_end()));
    }
}

#[derive(Default)]
struct Parts {
    component: String,
    task: String,
    message: String,
    others: String,
}

impl Visit for Parts {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        let _ = match field.name() {
            "component" => write!(self.component, "{value:?}"),
            "task" => write!(self.task, "[{value:?}]"),
            "message" => write!(self.message, "{value:?}"),
            name => write!(self.others, " {name}={value:?}"),
        };
    }
}
