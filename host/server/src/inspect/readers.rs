//! Reads of stores, off the threads that answer requests, and few at a time for each tenant.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Instant,
};

use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::{ApiError, files::blocking, tenants::Tenant};

const READS_AT_ONCE: usize = 2;

#[derive(Default)]
pub struct Readers {
    /// Of the tenants that are reading now.
    turns: Mutex<HashMap<String, Weak<Semaphore>>>,
}

impl Readers {
    /// The time that it takes counts as the tenant's CPU.
    pub async fn read<T: Send + 'static>(
        &self,
        tenant: &Tenant,
        read: impl FnOnce() -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        let cpu = tenant.cpu.clone();
        let metered = move || {
            let (began, result) = (Instant::now(), read());
            cpu.charge(began.elapsed());
            result
        };
        let turn = self.turns_of(tenant).acquire_owned().await;
        tenant.cpu.catch_up().await;
        holding(turn, metered).await
    }

    /// For a backup, which must not use up the CPU quota that the topologies run on.
    pub async fn read_unmetered<T: Send + 'static>(
        &self,
        tenant: &Tenant,
        read: impl FnOnce() -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        holding(self.turns_of(tenant).acquire_owned().await, read).await
    }

    fn turns_of(&self, tenant: &Tenant) -> Arc<Semaphore> {
        let mut by_tenant = self.turns.lock();
        by_tenant.get(tenant.name()).and_then(Weak::upgrade).unwrap_or_else(|| {
            let turns = Arc::new(Semaphore::new(READS_AT_ONCE));
            by_tenant.retain(|_, turns| turns.strong_count() > 0);
            by_tenant.insert(tenant.name().to_owned(), Arc::downgrade(&turns));
            turns
        })
    }
}

/// The thread has the turn, because it goes on even if the client hangs up.
async fn holding<T: Send + 'static>(
    turn: impl Send + 'static,
    read: impl FnOnce() -> Result<T, ApiError> + Send + 'static,
) -> Result<T, ApiError> {
    blocking(move || {
        let _turn = turn;
        read()
    })
    .await
}
