//! Topologies at work on three nodes and three NATS servers, and all that can befall those.

mod commits;
mod damage;
mod feed;
mod outages;
mod partition;
mod trial;
mod watcher;
pub mod wire;
mod workloads;
