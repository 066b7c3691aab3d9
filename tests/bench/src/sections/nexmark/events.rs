//! The input: the default generator's events, as its crate writes them in JSON.

use std::{io::Write, path::PathBuf};

use anyhow::Result;
use nexmark::{EventGenerator, config::NexmarkConfig};

use crate::inputs::Inputs;

pub const FILES: [&str; 2] = ["first.jsonl", "second.jsonl"];

/// The generator makes one person, three auctions and 46 bids, over and over.
const CYCLE: u64 = 50;

/// The first moment of 2026, in place of the time of day, so that the files are always the same.
const BASE_TIME: u64 = 1_767_225_600_000;

/// A folder with the first `count` events. Its two files take turns, as the partitions of a topic would.
pub fn generate(inputs: &Inputs, count: u64) -> Result<PathBuf> {
    let folder = format!("nexmark-{count}");
    let generator = EventGenerator::new(NexmarkConfig { base_time: BASE_TIME, ..NexmarkConfig::default() });
    for (turn, name) in (0..).zip(FILES) {
        inputs.file(&format!("{folder}/{name}"), |file: &mut dyn Write| {
            let mut lines = Vec::new();
            for first in (turn * CYCLE..count).step_by(FILES.len() * CYCLE as usize) {
                lines.clear();
                for event in generator.clone().with_offset(first).take(CYCLE.min(count - first) as usize) {
                    serde_json::to_writer(&mut lines, &event)?;
                    lines.push(b'\n');
                }
                file.write_all(&lines)?;
            }
            Ok(())
        })?;
    }
    Ok(inputs.folder.join(folder))
}
