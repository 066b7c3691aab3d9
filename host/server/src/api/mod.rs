//! What the HTTP API sends and takes. The server and its client share these types.

mod audit;
mod backups;
mod components;
mod dead_letters;
mod error;
mod logs;
mod metrics;
mod nodes;
mod profile;
mod secrets;
mod spouts;
mod state;
mod tenants;
mod tokens;
mod topologies;

pub use self::audit::*;
pub use self::backups::*;
pub use self::components::*;
pub use self::dead_letters::*;
pub use self::error::*;
pub use self::logs::*;
pub use self::metrics::*;
pub use self::nodes::*;
pub use self::profile::*;
pub use self::secrets::*;
pub use self::spouts::*;
pub use self::state::*;
pub use self::tenants::*;
pub use self::tokens::*;
pub use self::topologies::*;
