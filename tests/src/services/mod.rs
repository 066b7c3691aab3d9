//! Real servers for the connectors' tests. `tests/services/fetch` gets their programs.
//!
//! Each test starts servers of its own, on free loopback ports and in temporary folders, so none
//! ever meets a server that the machine runs.

mod certificates;
mod kafka;
mod nats;
mod postgres;
mod process;
mod redis;

pub use certificates::Certificates;
pub use kafka::Kafka;
pub use nats::Nats;
pub use postgres::{Postgres, Session};
pub use process::{Service, free_port};
pub use redis::Redis;
