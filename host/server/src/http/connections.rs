//! The bound on open connections.
//!
//! A connection is busy only while a request with a good token is under way on it. When all places are taken, the
//! one that has been idle longest makes way, so sockets that are merely held open keep nobody out.

use std::{collections::BTreeMap, net::SocketAddr, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::ApiError;

pub(super) struct Connections(Arc<Mutex<Table>>);

struct Table {
    most: usize,
    evicts: bool,
    next_ticket: u64,
    /// By ticket, so the first has been idle longest.
    idle: BTreeMap<u64, Arc<Notify>>,
    busy: usize,
}

/// It keeps its place until the last clone is dropped.
#[derive(Clone)]
pub(super) struct Connection(Arc<Place>);

struct Place {
    table: Arc<Mutex<Table>>,
    peer: SocketAddr,
    eviction: Arc<Notify>,
    /// Its key among the idle. Locked after the table.
    ticket: Mutex<u64>,
}

/// Keeps a connection from being evicted.
pub(super) struct Busy(Connection);

impl Connections {
    /// Turns a new connection away when all places are taken.
    pub fn first_come(most: usize) -> Self {
        Self::new(most, false)
    }

    /// Turns a new connection away only when all are busy.
    pub fn busy_first(most: usize) -> Self {
        Self::new(most, true)
    }

    fn new(most: usize, evicts: bool) -> Self {
        Self(Arc::new(Mutex::new(Table { most, evicts, next_ticket: 0, idle: BTreeMap::new(), busy: 0 })))
    }

    pub fn admit(&self, peer: SocketAddr) -> Result<Connection, ApiError> {
        let mut table = self.0.lock();
        if table.idle.len() + table.busy >= table.most {
            let oldest = if table.evicts { table.idle.pop_first() } else { None };
            let full = || ApiError::too_many(format!("{} connections are open", table.most));
            oldest.ok_or_else(full)?.1.notify_one();
        }
        let eviction = Arc::new(Notify::new());
        let ticket = Mutex::new(table.add_idle(eviction.clone()));
        Ok(Connection(Arc::new(Place { table: self.0.clone(), peer, eviction, ticket })))
    }
}

impl Table {
    fn add_idle(&mut self, eviction: Arc<Notify>) -> u64 {
        self.next_ticket += 1;
        self.idle.insert(self.next_ticket, eviction);
        self.next_ticket
    }
}

impl Connection {
    pub fn peer(&self) -> SocketAddr {
        self.0.peer
    }

    pub async fn evicted(&self) {
        self.0.eviction.notified().await;
    }

    /// None if it has just been evicted.
    pub fn occupy(&self) -> Option<Busy> {
        let mut table = self.0.table.lock();
        table.idle.remove(&self.0.ticket.lock())?;
        table.busy += 1;
        Some(Busy(self.clone()))
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        let Connection(place) = &self.0;
        let mut table = place.table.lock();
        table.busy -= 1;
        *place.ticket.lock() = table.add_idle(place.eviction.clone());
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.table.lock().idle.remove(self.ticket.get_mut());
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn the_longest_idle_makes_way_and_the_busy_never() {
        let connections = Connections::busy_first(3);
        let admit = || connections.admit(([127, 0, 0, 1], 1).into());
        let is_evicted = |connection: &Connection| connection.evicted().now_or_never().is_some();
        let [first, second, third] = [(); 3].map(|()| admit().unwrap());
        let first_request = first.occupy();
        drop(second.occupy());

        let fourth = admit().unwrap();
        assert_eq!([&first, &second, &third].map(is_evicted), [false, false, true]);
        assert!(third.occupy().is_none());
        let _requests = [second.occupy(), fourth.occupy()];
        assert!(admit().is_err());

        drop((first_request, first));
        assert!(admit().is_ok());
    }
}
