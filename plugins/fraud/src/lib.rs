//! Card fraud: each window of a card's payments is held against the rule for the card's plan.

use std::time::Duration;

use arashi_sdk::prelude::*;
use serde::{Deserialize, Serialize};

export! { "screen" => Screen }

/// Cards come and go, so what is known of a quiet one is dropped.
const REMEMBER_ALERTS_FOR: Duration = Duration::from_hours(24);

#[derive(Tuple)]
struct Payment<'a> {
    #[tuple(key)]
    card: &'a str,
    plan: &'a str,
    cents: i64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Rule {
    max_payments: i64,
    max_cents: i64,
}

#[derive(Tuple)]
struct Alert<'a> {
    card: &'a str,
    reason: &'a str,
    payments: i64,
    cents: i64,
    until: Timestamp,
}

struct Screen {
    rules: Lookup<String, Json<Rule>>,
    /// The end of the card's last window with an alert. Windows overlap, and one alert for a burst is enough.
    alerted_until: ValueState<Timestamp>,
    alerts: Stream<Alert<'static>>,
}

impl WindowBolt for Screen {
    type Input<'a> = Payment<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self {
            rules: setup.lookup("rules"),
            alerted_until: setup.value(State::named("alerted-until").expires_after(REMEMBER_ALERTS_FOR)),
            alerts: setup.stream("default"),
        })
    }

    fn execute(&mut self, window: Window<Payment>, _: &Context) -> Result {
        let Some(&Payment { card, plan, .. }) = window.tuples().last() else { return Ok(()) };
        if self.alerted_until.get().is_some_and(|until| window.start() < until) {
            return Ok(());
        }
        let payments = window.tuples().len() as i64;
        let cents = window.tuples().iter().fold(0i64, |sum, payment| sum.saturating_add(payment.cents));
        let reason = match self.rules.get(plan)? {
            None => "its plan has no rule",
            Some(rule) if payments > rule.max_payments => "too many payments",
            Some(rule) if cents > rule.max_cents => "too much spent",
            Some(_) => return Ok(()),
        };
        self.alerts.emit(Alert { card, reason, payments, cents, until: window.end() });
        self.alerted_until.set(window.end());
        Ok(())
    }
}
