//! Puts topologies together, runs them and answers their queries.
//!
//! [`Plugins`] tells the planner what a topology can use, and a [`Server`] turns the plan into a
//! [`Deployment`]. Nothing here knows of terminals, signals or source code.

mod assemble;
mod deployment;
mod http;
mod plugins;
mod query;
mod server;

pub use deployment::Deployment;
pub use http::{Listener, Loopback, Serving};
pub use plugins::Plugins;
pub use query::{Query, QueryError, Rows};
pub use server::Server;
