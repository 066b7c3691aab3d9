//! The stored form of a connector's position: a version byte, then its fields as postcard writes them.

use arashi_model::Fault;
use serde::{Serialize, de::DeserializeOwned};

const VERSION: u8 = 1;

pub fn encode(position: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(48);
    bytes.push(VERSION);
    postcard::to_extend(position, bytes).expect("plain numbers serialise, and a Vec takes every write")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Fault> {
    match bytes.strip_prefix(&[VERSION]).map(postcard::take_from_bytes) {
        Some(Ok((position, []))) => Ok(position),
        _ => Err(Fault::fatal(
            "its stored position was written by another kind of component, or by a newer Arashi; \
             to start afresh, rename the component or use an empty data folder",
        )),
    }
}
