//! A plugin's own measurements. They gather in the plugin's memory, and reach the host at the end of each call.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use crate::wit::metrics;

const MAX_BUFFERED_OBSERVATIONS: usize = 4096;

/// The buffer behind a metric's handle.
pub(crate) trait Meter {
    fn report(&self);
}

pub(crate) struct Buffered<T> {
    name: String,
    unreported: T,
}

impl<T: Default> Buffered<T> {
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), unreported: T::default() }
    }
}

/// A total that only rises, from [`Setup::counter`](crate::Setup::counter).
pub struct Counter(pub(crate) Rc<Buffered<Cell<f64>>>);

impl Counter {
    /// Adds 1.
    #[inline]
    pub fn increment(&self) {
        self.add(1.0);
    }

    /// Adds an amount. One that is negative or not finite is left out, with a warning in the log.
    #[inline]
    pub fn add(&self, amount: f64) {
        let Buffered { name, unreported } = &*self.0;
        if (0.0..f64::INFINITY).contains(&amount) {
            unreported.set(unreported.get() + amount);
        } else {
            // On its own, so that it does not spoil the others.
            metrics::add(name, amount);
        }
    }
}

impl Meter for Buffered<Cell<f64>> {
    fn report(&self) {
        let amount = self.unreported.take();
        if amount > 0.0 {
            metrics::add(&self.name, amount);
        }
    }
}

/// A level, from [`Setup::gauge`](crate::Setup::gauge). A component's is the sum of its tasks'.
pub struct Gauge(pub(crate) Rc<Buffered<Cell<Option<f64>>>>);

impl Gauge {
    /// Replaces this task's value.
    #[inline]
    pub fn set(&self, value: f64) {
        self.0.unreported.set(Some(value));
    }
}

impl Meter for Buffered<Cell<Option<f64>>> {
    fn report(&self) {
        if let Some(value) = self.unreported.take() {
            metrics::set(&self.name, value);
        }
    }
}

/// A distribution, from [`Setup::histogram`](crate::Setup::histogram).
pub struct Histogram(pub(crate) Rc<Buffered<RefCell<Vec<f64>>>>);

impl Histogram {
    /// Adds a value.
    #[inline]
    pub fn observe(&self, value: f64) {
        let mut values = self.0.unreported.borrow_mut();
        values.push(value);
        if values.len() == MAX_BUFFERED_OBSERVATIONS {
            drop(values);
            self.0.report();
        }
    }
}

impl Meter for Buffered<RefCell<Vec<f64>>> {
    fn report(&self) {
        let mut values = self.unreported.borrow_mut();
        if !values.is_empty() {
            metrics::observe(&self.name, &values);
            values.clear();
        }
    }
}
