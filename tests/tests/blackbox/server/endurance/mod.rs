//! The server under strain: changes and crashes under load, hostile neighbours, and full quotas.

mod changes;
mod crafted;
mod neighbours;
mod offences;
mod quotas;
mod stream;
mod uploads;
