//! Builds a Python plugin.

use anyhow::{Result, bail};

use super::Job;

pub const RECIPE: &str = "";

pub fn build(job: &mut Job) -> Result<Vec<u8>> {
    bail!("{} is written in Python, which cannot be built yet", job.folder.display())
}
