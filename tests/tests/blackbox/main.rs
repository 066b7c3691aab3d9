//! The product as its users meet it: every test here runs the `arashi` binary. One module for each topic.

mod anchoring;
mod bad_plugins;
mod building;
mod built_ins;
mod crashes;
mod data_folder;
mod errors;
mod examples;
mod faults;
mod flow;
mod full_disk;
mod groupings;
mod holding;
mod logs;
mod restarts;
mod sandbox;
mod spouts;
mod state;
mod ticks;
mod wiring;
mod word_count;
