//! `arashi schema`.

use crate::{
    exit::{Exit, Failure},
    terminal,
};

pub const EXAMPLES: &str = "\
Examples:
  arashi schema > topology.schema.json

Editors that use the YAML language server find it by this first line of a topology file:
  # yaml-language-server: $schema=topology.schema.json";

pub fn schema() -> Result<Exit, Failure> {
    terminal::print_own(&format!("{:#}\n", arashi_plan::schema()))?;
    Ok(Exit::Done)
}
