//! Log lines on stderr: `2030-01-02T03:04:05.678Z warn  split[0]: message`.

use std::{fmt, fmt::Write, time::SystemTime};

use tracing::{
    Event, Subscriber,
    field::{Field, Visit},
};
use tracing_subscriber::{Layer, filter::LevelFilter, layer::Context, prelude::*};

use crate::{arguments::LogLevel, terminal};

pub fn start(level: LogLevel) {
    let filter = match level {
        LogLevel::Debug => LevelFilter::DEBUG,
        LogLevel::Info => LevelFilter::INFO,
        LogLevel::Warn => LevelFilter::WARN,
        LogLevel::Error => LevelFilter::ERROR,
    };
    tracing_subscriber::registry().with(filter).with(Stderr).init();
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
