//! Runs plugins: WebAssembly components that nobody trusts.
//!
//! A [`Sandbox`] loads a [`Plugin`], whose [`Export`]s open as the model's sources, operators and
//! aggregators. Each instance has its own store, memory limit and call deadline, and only the
//! authority of its [`Reach`].
//! All that it returns is checked here, so the rest of the host can rely on the rules in `wit/`.

mod allowance;
mod bookkeeping;
mod cache;
mod check;
mod code;
mod componentize;
mod crash;
mod deadline;
mod export;
mod imports;
mod instance;
mod kinds;
mod memory;
mod plugin;
mod pool;
mod profile;
mod reach;
mod sandbox;
mod ticker;
mod wit;

pub use allowance::Allowance;
pub use cache::hash;
pub use componentize::componentize;
pub use export::Export;
pub use plugin::{DescribeError, Entry, Plugin};
pub use profile::{HotFunction, Profile, Profiler, Tasks, TooManyProfiles};
pub use reach::Reach;
pub use sandbox::{LoadError, MAX_COMPONENT_BYTES, Sandbox};
