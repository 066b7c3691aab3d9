//! What is particular to Python plugins: their build, and what a snapshot of the interpreter can do.
//! The conformance suite covers the SDK's API, and guest-sdk/python/tests its logic.

mod building;
mod running;
