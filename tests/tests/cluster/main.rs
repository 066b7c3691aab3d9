//! Several nodes as one server, on real NATS servers.

mod catalog;
mod faults;
mod gateway;
mod logins;
mod placement;
mod spreading;
