//! How rows get from task to task.

mod mailbox;
mod outlet;
mod parcel;
mod router;
mod wiring;

pub use mailbox::{Mailbox, Message, Progress, Taken};
pub use outlet::Outlet;
pub use parcel::{Parcel, Tags};
pub use wiring::{NodeWiring, Wiring};
