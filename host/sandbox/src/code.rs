//! A component that is compiled and linked. One copy serves every tenant that has the component.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use arashi_model::{Charge, Fault, MemoryBudget};
use parking_lot::Mutex;
use wasmtime::component::InstancePre;

use crate::{imports::Context, ticker::Ticker};

/// However small, loaded code takes mappings and file descriptors.
const LEAST_BYTES: usize = 1 << 20;

pub struct Code {
    pub linked: InstancePre<Context>,
    pub ticker: Arc<Ticker>,
    /// For each instance.
    pub bookkeeping_bytes: usize,
    /// By the address of their budgets, which they keep alive.
    charges: Mutex<HashMap<usize, Weak<Charge>>>,
}

impl Code {
    pub fn new(linked: InstancePre<Context>, ticker: Arc<Ticker>, bookkeeping_bytes: usize) -> Self {
        Self { linked, ticker, bookkeeping_bytes, charges: Mutex::default() }
    }

    /// Each budget pays for the code once, however many topologies use it.
    pub fn charge(&self, budget: &Arc<MemoryBudget>) -> Result<Arc<Charge>, Fault> {
        let (mut charges, key) = (self.charges.lock(), Arc::as_ptr(budget).addr());
        if let Some(charge) = charges.get(&key).and_then(Weak::upgrade) {
            return Ok(charge);
        }
        let image = self.linked.component().image_range();
        let mut charge = Charge::new(budget.clone());
        charge.try_set((image.end.addr() - image.start.addr()).max(LEAST_BYTES))?;
        let charge = Arc::new(charge);
        charges.retain(|_, charge| charge.strong_count() > 0);
        charges.insert(key, Arc::downgrade(&charge));
        Ok(charge)
    }
}
