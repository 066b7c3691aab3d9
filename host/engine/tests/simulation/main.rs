//! Runs the real engine, state and operators on paused time, over random graphs and faults, against a plain model.
//!
//! Everything follows from one seed. `ARASHI_SEEDS=7` replays that seed, and `ARASHI_SEEDS=0..10000` runs a range.

mod bolt;
mod check;
mod graph;
mod scenario;
mod sink;
mod spout;
mod store;
mod world;

use std::{ops::Range, sync::Arc, time::Duration};

use arashi_engine::{Environment, Outcome, Topology};
use arashi_model::MemoryBudget;
use arashi_state::{KvStore, MemoryBackend};
use tokio::time::{sleep, timeout};

use crate::{scenario::Scenario, store::ShakyStore, world::World};

const DEFAULT_SEEDS: Range<u64> = 0..400;

/// Of paused time. No run that is making progress comes near it.
const PATIENCE: Duration = Duration::from_secs(1200);

#[test]
fn random_topologies_keep_their_guarantees_under_faults() {
    for seed in seeds() {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let scenario = Scenario::new(seed);
        if let Err(problem) = runtime.block_on(simulate(&scenario)) {
            panic!("{scenario:?}\nseed {seed}: {problem}\nreplay it with ARASHI_SEEDS={seed}");
        }
    }
}

fn seeds() -> Range<u64> {
    let Ok(seeds) = std::env::var("ARASHI_SEEDS") else { return DEFAULT_SEEDS };
    let number = |text: &str| text.parse::<u64>().expect("ARASHI_SEEDS is a seed, or FIRST..END");
    seeds.split_once("..").map_or_else(|| number(&seeds)..number(&seeds) + 1, |(first, end)| number(first)..number(end))
}

async fn simulate(scenario: &Scenario) -> Result<(), String> {
    let (world, disk) = (Arc::new(World::new(scenario.clone())), Arc::new(MemoryBackend::default()));
    let memory = Arc::new(MemoryBudget::default());
    if scenario.has_squeezes {
        tokio::spawn(squeeze(world.clone(), memory.clone()));
    }
    let start = || {
        memory.set_limit(None);
        let store = Arc::new(ShakyStore::new(KvStore::new(disk.clone()), world.clone()));
        let environment = Environment {
            dead_letters: Some(world.clone()),
            memory: memory.clone(),
            ..Environment::new(store.clone(), world.clone())
        };
        Topology::start(graph::build(&world), environment).map(|topology| (topology, store)).map_err(|it| it.message)
    };
    for _ in 0..scenario.interruptions {
        let (topology, _) = start()?;
        let horizon = 1 << world.below(12);
        sleep(Duration::from_millis(world.below(horizon))).await;
        if world.one_in(4) {
            topology.drain()
        } else {
            topology.abort()
        }
        end(&topology).await?;
    }
    // The second run finds the input used up, so it must change nothing.
    for _ in 0..2 {
        let (topology, store) = start()?;
        let outcome = end(&topology).await?;
        if outcome != Outcome::Finished {
            return Err(format!("it ended as {outcome:?}"));
        }
        check::verify(&world, store.as_ref())?;
    }
    match memory.used() {
        0 => Ok(()),
        bytes => Err(format!("{bytes} bytes are still charged")),
    }
}

async fn squeeze(world: Arc<World>, memory: Arc<MemoryBudget>) {
    loop {
        sleep(Duration::from_millis(world.below(2000))).await;
        memory.set_limit(Some(memory.used() + world.below(2000) as usize));
        sleep(Duration::from_millis(world.below(200))).await;
        memory.set_limit(None);
    }
}

async fn end(topology: &Topology) -> Result<Outcome, String> {
    match timeout(PATIENCE, topology.outcome()).await {
        Ok(Outcome::Halted(reason)) => Err(format!("it halted: {reason}")),
        Ok(outcome) => Ok(outcome),
        Err(_) => Err(format!("it is stuck: {:?}", topology.status())),
    }
}
