//! The `metrics` interface.

use arashi_model::Level;
use wasmtime::Result;

use super::Context;
use crate::{check, wit::metrics};

const MAX_OBSERVATIONS: usize = 1 << 16;

impl metrics::Host for Context {
    fn add(&mut self, name: String, amount: f64) -> Result<()> {
        self.warn_if_left_out(self.surroundings.metrics.add(&name, amount));
        Ok(())
    }

    fn set(&mut self, name: String, value: f64) -> Result<()> {
        self.warn_if_left_out(self.surroundings.metrics.set(&name, self.surroundings.task, value));
        Ok(())
    }

    fn observe(&mut self, name: String, values: Vec<f64>) -> Result<()> {
        check::at_most("values for a histogram", values.len(), MAX_OBSERVATIONS)?;
        self.warn_if_left_out(self.surroundings.metrics.observe(&name, &values));
        Ok(())
    }
}

impl Context {
    /// A bad measurement is no reason to fail a tuple.
    fn warn_if_left_out(&self, recorded: Result<(), String>) {
        if let Err(reason) = recorded {
            self.surroundings.log.write(Level::Warn, self.surroundings.task, &reason);
        }
    }
}
