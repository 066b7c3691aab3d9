//! Mirrors of one vault in memory.

use std::time::Duration;

use arashi_cluster::{MemoryNats, Seal};
use async_trait::async_trait;

use super::mirror::{Mirror, Peers};

/// A node whose lease never lapses, and whose calls reach no other.
struct Unanswered;

#[async_trait]
impl Peers for Unanswered {
    fn term(&self) -> Option<u64> {
        Some(1)
    }

    fn lease(&self) -> Duration {
        Duration::from_secs(5)
    }

    async fn refresh_others(&self) {
        std::future::pending().await
    }
}

pub async fn mirror_of(nats: &MemoryNats) -> Mirror {
    Mirror::new(nats.vault(), Seal::new(&[b'k'; 32]).unwrap(), Unanswered).await.unwrap()
}

pub async fn mirrors<const N: usize>() -> [Mirror; N] {
    let nats = MemoryNats::new(0);
    futures_util::future::join_all([&nats; N].map(mirror_of)).await.try_into().ok().unwrap()
}
