//! Puts topologies together, runs them and answers their queries.
//!
//! [`Plugins`] tells the planner what a topology can use, and a [`Server`] turns the plan into a
//! [`Deployment`]. An [`App`] does that for many tenants, behind the HTTP [`api`]. Nothing here knows of
//! terminals, signals or source code.

pub mod api;
mod app;
mod assemble;
mod audit;
mod backup;
mod cluster;
mod components;
mod deployment;
mod error;
mod files;
mod http;
mod inspect;
mod logs;
mod masking;
mod metrics;
mod plugins;
mod query;
mod server;
mod tenants;
mod timestamp;
mod topologies;
mod trial;

pub use app::App;
pub use arashi_connectors::push_json;
pub use cluster::{Cluster, Membership};
pub use components::{CompileLimits, compile_as_child};
pub use deployment::Deployment;
pub use error::ApiError;
pub use http::{Listener, Loopback, Serving, Tls};
pub use masking::{mask_secrets, mask_secrets_in_json};
pub use plugins::Plugins;
pub use query::{Query, QueryError, Rows};
pub use server::Server;
pub use trial::{Difference, Findings};
