//! Runs steps on the real engine, with disorder, crashes and rescaling, and compares them with naive models.
//!
//! Time is paused and every choice comes from a seed, which a failure prints.

mod aggregates;
mod data;
mod doubles;
mod joins;
mod trial;
mod windows;
