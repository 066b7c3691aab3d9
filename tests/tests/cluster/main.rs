//! Several nodes as one server, on real NATS servers.

mod catalog;
mod faults;
mod gateway;
mod placement;
mod spreading;
