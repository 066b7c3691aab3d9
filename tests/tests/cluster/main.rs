//! Several nodes as one server, on real NATS servers.

mod catalog;
mod faults;
mod spreading;
mod placement;
mod gateway;
