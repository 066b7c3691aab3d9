//! Real servers for the tests of connectors and clusters. `tests/services/fetch` gets their programs.
//!
//! Each test starts servers of its own, on free loopback ports and in temporary folders, so none
//! ever meets a server that the machine runs.

mod certificates;
mod kafka;
mod listener;
mod nats;
mod nats_cluster;
mod nats_operator;
mod network;
mod postgres;
mod process;
mod redis;
mod wiretap;

pub use certificates::Certificates;
pub use kafka::Kafka;
pub use listener::{Listener, join};
pub use nats::Nats;
pub use nats_cluster::NatsCluster;
pub use nats_operator::NatsOperator;
pub use network::{Machine, Network};
pub use postgres::{Postgres, Session};
pub use process::{Service, free_port};
pub use redis::Redis;
pub use wiretap::{Hold, Message, Wiretap};
