//! Runs the real engine, state and operators on paused time, over random graphs and faults, against a plain model.
//!
//! Everything follows from one seed. `ARASHI_SEEDS=7` replays that seed, and `ARASHI_SEEDS=0..10000` runs a range.

mod bolt;
mod check;
mod cluster;
mod graph;
mod network;
mod scenario;
mod sink;
mod site;
mod spout;
mod store;
mod world;

use std::{ops::Range, sync::Arc, time::Duration};

use arashi_engine::Outcome;
use tokio::time::{sleep, timeout};

use crate::{
    cluster::Cluster,
    scenario::Scenario,
    site::{Running, Server, Site},
    world::World,
};

const DEFAULT_SEEDS: Range<u64> = 0..400;

/// Of paused time. No run that is making progress comes near it.
const PATIENCE: Duration = Duration::from_secs(3600);

#[test]
fn random_topologies_keep_their_guarantees_under_faults() {
    simulate_each_seed::<Server>();
}

#[test]
fn random_topologies_keep_their_guarantees_across_nodes() {
    simulate_each_seed::<Cluster>();
}

fn simulate_each_seed<S: Site>() {
    for seed in seeds() {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let scenario = Scenario::new(seed);
        if let Err(problem) = runtime.block_on(simulate::<S>(&scenario)) {
            panic!("{scenario:?}\nseed {seed}: {problem}\nreplay it with ARASHI_SEEDS={seed}");
        }
    }
}

fn seeds() -> Range<u64> {
    let Ok(seeds) = std::env::var("ARASHI_SEEDS") else { return DEFAULT_SEEDS };
    let number = |text: &str| text.parse::<u64>().expect("ARASHI_SEEDS is a seed, or FIRST..END");
    seeds.split_once("..").map_or_else(|| number(&seeds)..number(&seeds) + 1, |(first, end)| number(first)..number(end))
}

async fn simulate<S: Site>(scenario: &Scenario) -> Result<(), String> {
    fastrand::seed(scenario.seed);
    let world = Arc::new(World::new(scenario.clone()));
    let mut site = S::new(world.clone());
    if scenario.has_squeezes {
        tokio::spawn(squeeze(world.clone()));
    }
    for _ in 0..scenario.interruptions {
        let running = site.start(true).await?;
        let horizon = 1 << world.below(12);
        sleep(Duration::from_millis(world.below(horizon))).await;
        if world.one_in(4) {
            running.members[0].drain();
        } else {
            site.crash(&running).await?;
        }
        end(&running).await?;
    }
    // The second run finds the input used up, so it must change nothing.
    for _ in 0..2 {
        let running = site.start(false).await?;
        let outcome = end(&running).await?;
        if outcome != Outcome::Finished {
            return Err(format!("it ended as {outcome:?}"));
        }
        check::verify(&world, running.store.as_ref())?;
    }
    match world.memory.used() {
        0 => Ok(()),
        bytes => Err(format!("{bytes} bytes are still charged")),
    }
}

async fn squeeze(world: Arc<World>) {
    loop {
        sleep(Duration::from_millis(world.below(2000))).await;
        world.memory.set_limit(Some(world.memory.used() + world.below(2000) as usize));
        sleep(Duration::from_millis(world.below(200))).await;
        world.memory.set_limit(None);
    }
}

/// Waits for every member, and gives the leader's outcome.
async fn end(Running { members, .. }: &Running) -> Result<Outcome, String> {
    for member in members {
        match timeout(PATIENCE, member.outcome()).await {
            Ok(Outcome::Halted(reason)) => return Err(format!("it halted: {reason}")),
            Ok(_) => {}
            Err(_) => return Err(format!("it is stuck: {:?}", member.status())),
        }
    }
    Ok(members[0].outcome().await)
}
