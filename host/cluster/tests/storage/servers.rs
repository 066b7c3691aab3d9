//! What the vault in memory claims of NATS, on three real servers.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use arashi_cluster::{Nats, ReplicatedStore, Swapped};
use arashi_engine::Replica;
use arashi_model::{Changes, Commit, FaultKind::Unavailable, Store};
use arashi_tests::services::NatsCluster;
use futures_util::future::join_all;
use tokio::{runtime::Runtime, time::sleep};

use crate::{assert_fault, connecting::options, folders::Folder, fresh, history, if_available, vault};

async fn messages(nats: &Nats, stream: &str) -> u64 {
    nats.jetstream().get_stream(nats.stream_name(stream)).await.unwrap().cached_info().state.messages
}

fn large(node: &ReplicatedStore) -> Vec<(Vec<u8>, Vec<u8>)> {
    node.store().records(b"large", None, usize::MAX).unwrap()
}

#[test]
#[ignore = "needs nats-server"]
fn records_blobs_and_logs_work_as_in_memory_and_outlive_a_server() {
    let (servers, runtime) = (NatsCluster::start(3), Runtime::new().unwrap());
    // All at once, as when a cluster is first started.
    let all = Vec::from_iter(servers.iter().map(|server| options(&format!("{},{}", server.address(), servers.urls()))));
    let nodes = runtime.block_on(join_all(all.iter().map(Nats::connect)));
    let nodes = Vec::from_iter(nodes.into_iter().map(Result::unwrap));
    assert_eq!((nodes[0].replicas(), nodes[0].warnings()), (3, &[][..]));
    let [first, second, third] = [0, 1, 2].map(|index| nodes[index].vault());
    let folders = [Folder::new(), Folder::new()];

    let node = runtime.block_on(async {
        vault::check_records(first).await;
        vault::check_blobs(second).await;
        let races = join_all((0..12).map(|racer| nodes[racer % 3].vault().swap("prize", None, Some("won".into()))));
        assert_eq!(races.await.into_iter().filter(|it| matches!(it, Ok(Swapped::Done(_)))).count(), 1);

        // A replica gives many in one answer. Falling back on the leader would hide that it does not.
        for swapped in join_all((0..300).map(async |key| first.swap(&format!("many/{key}"), None, None).await)).await {
            assert!(matches!(swapped, Ok(Swapped::Done(_))));
        }
        let sent = || nodes[0].control().statistics().out_messages.load(Relaxed);
        let before = sent();
        assert!(first.changes(0).await.unwrap().0.len() > 300 && sent() - before < 100);

        let (old, follower) = (folders[0].node(first), fresh(second));
        old.lead(1).await.unwrap();
        for commits in [1, 1, 300, 1] {
            let expected = history::extend(&old, commits).await;
            follower.catch_up(old.version()).await.unwrap();
            assert_eq!(history::of(&follower), Ok(expected));
        }
        follower.lead(2).await.unwrap();
        assert_fault(old.store().commit(history::commit(&[9])).await, Unavailable, "has taken the topology over");
        follower
    });

    servers[servers.leader("arashi_logs")].stop();
    runtime.block_on(async {
        let (mut history, deadline) = (history::of(&node).unwrap(), Instant::now() + Duration::from_secs(120));
        history.push(9);
        let commit = history::commit(&history);
        while if_available(node.store().commit(commit.clone()).await).is_none() {
            assert!(Instant::now() < deadline, "no commit came through");
        }
        node.confirm().await.unwrap();
        assert_eq!(history::of(&node), Ok(history));

        for round in 0..6 {
            let mut records = Changes::default();
            records.push(&[b"large", &[round % 2][..]].concat(), Some(&vault::noise((3 << 20) + usize::from(round))));
            node.store().commit(Arc::new(Commit { state: Vec::new(), records })).await.unwrap();
        }
        while messages(&nodes[0], "logs").await > 10 || messages(&nodes[0], "blobs").await > 20 {
            assert!(Instant::now() < deadline, "the log was not compacted");
            sleep(Duration::from_millis(100)).await;
        }
        let rebuilt = folders[1].node(third);
        rebuilt.lead(3).await.unwrap();
        assert!(large(&rebuilt) == large(&node) && large(&node).len() == 2);
        assert_fault(node.confirm().await, Unavailable, "has taken the topology over");

        rebuilt.destroy().await.unwrap();
        third.remove_blobs("a").await.unwrap();
        assert_eq!((messages(&nodes[0], "logs").await, messages(&nodes[0], "blobs").await), (0, 0));
    });
}
