use std::sync::Arc;

use tokio::{
    task::JoinHandle,
    time::{Instant, sleep},
};

use super::*;
use crate::MemoryNats;

const LEASE: Duration = Duration::from_secs(15);

struct Started {
    lease: Arc<Lease>,
    keeper: JoinHandle<()>,
}

async fn start(nats: &MemoryNats, name: &str, folder: &str) -> Result<Started, arashi_model::Fault> {
    let applicant = Applicant { name: name.into(), folder: folder.into(), lease: LEASE };
    let lease = Lease::take(nats.vault(), applicant).await?;
    Ok(Started { keeper: tokio::spawn(lease.clone().keep()), lease })
}

impl Started {
    fn takes_for_dead(&self, other: &Self) -> bool {
        self.lease.register.is_dead(&other.lease.id)
    }

    fn resume(&mut self) {
        self.keeper = tokio::spawn(self.lease.clone().keep());
    }
}

#[tokio::test(start_paused = true)]
async fn a_node_knows_that_it_has_lapsed_before_any_other_says_so_and_may_come_back() {
    let nats = MemoryNats::new(1);
    let (a, mut b) = (start(&nats, "a", "1").await.unwrap(), start(&nats, "b", "2").await.unwrap());
    sleep(LEASE * 3).await;
    assert!(!a.takes_for_dead(&b) && b.lease.term() == Some(0));

    b.keeper.abort();
    let paused = Instant::now();
    while !a.takes_for_dead(&b) {
        assert!(paused.elapsed() < LEASE + Duration::from_secs(5));
        sleep(Duration::from_millis(10)).await;
    }
    assert_eq!(b.lease.term(), None);
    assert!(start(&nats, "c", "3").await.unwrap().takes_for_dead(&b), "a newcomer need not wait to know");

    b.resume();
    sleep(LEASE / 3).await;
    assert!(!a.takes_for_dead(&b) && !b.takes_for_dead(&a));
    assert_eq!([a.lease.term(), b.lease.term()], [Some(0), Some(1)]);
}

#[tokio::test(start_paused = true)]
async fn the_first_back_from_an_outage_gives_the_others_a_whole_lease() {
    let nats = MemoryNats::new(2);
    let (mut a, b) = (start(&nats, "a", "1").await.unwrap(), start(&nats, "b", "2").await.unwrap());
    sleep(LEASE).await;
    a.keeper.abort();
    b.keeper.abort();
    sleep(LEASE * 4).await;

    a.resume();
    sleep(LEASE - Duration::from_secs(1)).await;
    assert!(!a.takes_for_dead(&b));
    sleep(LEASE / 3).await;
    assert!(a.takes_for_dead(&b));
}

#[tokio::test(start_paused = true)]
async fn a_name_passes_at_once_to_its_own_folder_and_to_another_only_after_its_lease() {
    let nats = MemoryNats::new(3);
    let first = start(&nats, "a", "1").await.unwrap();
    first.lease.register.set_draining("a", true).await.unwrap();
    let refusal = start(&nats, "a", "2").await.err().unwrap();
    assert!(refusal.message.contains("--node-name"), "{refusal}");

    let began = Instant::now();
    let second = start(&nats, "a", "1").await.unwrap();
    assert!(began.elapsed() < LEASE / 5 && second.takes_for_dead(&first));
    first.lease.replaced().await;
    assert_eq!(first.lease.term(), None);

    second.keeper.abort();
    let began = Instant::now();
    let third = start(&nats, "a", "2").await.unwrap();
    assert!(began.elapsed() >= LEASE && third.takes_for_dead(&second));
    assert!(!second.takes_for_dead(&third), "a later life is not taken for a dead one");
    assert!(third.lease.register.members.borrow()[0].is_draining);
}
