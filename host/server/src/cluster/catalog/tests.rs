use std::time::Duration;

use arashi_cluster::{Faults, MemoryNats};
use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

use super::{Record, testing::mirror_of};

#[tokio::test(start_paused = true)]
async fn rivals_on_a_faulty_network_lose_no_change() {
    for seed in 0..20 {
        let nats = MemoryNats::new(seed);
        let mirrors = join_all([&nats; 3].map(mirror_of)).await;
        nats.set_faults(Faults { lost_requests: 0.05, lost_acks: 0.05, late_writes: 0.02, stale_answers: 0.05 });
        let add = async |number: usize| {
            let record = Record::<Vec<usize>>::new(&mirrors[number % 3], "numbers");
            record.update(|old| Ok(([old.unwrap_or_default(), vec![number]].concat(), ()))).await.is_ok()
        };
        let is_added = join_all((0..12).map(add)).await;
        nats.set_faults(Faults::default());
        sleep(Duration::from_secs(5)).await;
        for mirror in &mirrors {
            let numbers = Record::<Vec<usize>>::new(mirror, "numbers").mirrored().unwrap().unwrap().value;
            for (number, is_added) in is_added.iter().enumerate() {
                let times = numbers.iter().filter(|other| **other == number).count();
                assert!((usize::from(*is_added)..=1).contains(&times), "seed {seed}: {number} in {numbers:?}");
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn once_a_change_is_published_a_node_that_missed_it_refuses_to_serve() {
    let nats = MemoryNats::new(0);
    let line = nats.connection();
    let (writer, reader) = (mirror_of(&nats).await, mirror_of(&line).await);
    assert!(timeout(Duration::from_secs(60), reader.out_of_touch()).await.is_err());
    reader.refresh().await.unwrap();
    line.set_cut_off(true);
    Record::new(&writer, "token").write(None, &"revoked".to_owned()).await.unwrap();
    reader.expect_current().await.unwrap();

    writer.publish().await;
    assert!(reader.get("token").is_none());
    assert!(reader.expect_current().await.unwrap_err().to_string().contains("out of touch"));
    timeout(Duration::from_millis(1), reader.out_of_touch()).await.unwrap();
    line.set_cut_off(false);
    reader.expect_current().await.unwrap();
    assert!(reader.get("token").is_some());
}
