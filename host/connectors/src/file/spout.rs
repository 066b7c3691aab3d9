//! The `file` spout. Each file is a partition, and the files are dealt out to the tasks.

use std::{collections::VecDeque, fs::File};

use arashi_model::{Charge, Fault, Features, Level, Polled, Positions, Resume, Source, SourceFactory, Task};
use async_trait::async_trait;
use serde_json::Value;

use super::{Location, blocking, reader::Reader};
use crate::{
    Access, Config, Connector,
    format::{BLOCK_BYTES, InputFormat},
    pipe::Pipe,
};

/// Each is held open, with a buffer of its own.
const MAX_FILES: usize = 256;
const MIN_BLOCK_BYTES: usize = 32 << 10;

pub fn configure(config: &mut Config<'_>) -> Option<Connector> {
    let (paths, format) = (read_paths(config), InputFormat::configure(config)?);
    Some(Connector::spout(format.fields(), Features::default(), FileSpout { paths: paths?, format }))
}

fn read_paths(config: &mut Config<'_>) -> Option<Vec<Location>> {
    let listed = match config.require("path", "input.txt")? {
        Value::Array(listed) => listed,
        one => return config.location(&["path"], one, Access::Read).map(|path| vec![path]),
    };
    if !(1..=MAX_FILES).contains(&listed.len()) {
        config.problem(&["path"], format!("`path` must list 1 to {MAX_FILES} files, but has {}", listed.len()));
        return None;
    }
    let mut paths: Vec<Location> = Vec::new();
    for (index, value) in listed.iter().enumerate() {
        let at = ["path", &index.to_string()];
        match config.location(&at, value, Access::Read) {
            Some(new) if paths.iter().any(|it| it.path == new.path) => {
                config.problem(&at, "this file is listed twice; remove one")
            }
            path => paths.extend(path),
        }
    }
    Some(paths)
}

#[derive(Clone)]
struct FileSpout {
    paths: Vec<Location>,
    format: InputFormat,
}

#[async_trait]
impl SourceFactory for FileSpout {
    async fn open(&self, task: &Task, positions: &Positions) -> Result<Box<dyn Source>, Fault> {
        let (spout, task, positions) = (self.clone(), task.clone(), positions.clone());
        blocking(move || spout.open_share(&task, &positions)).await
    }
}

impl FileSpout {
    fn open_share(&self, task: &Task, positions: &Positions) -> Result<Box<dyn Source>, Fault> {
        let mut readers = VecDeque::new();
        let real_paths = self.paths.iter().map(|location| location.real_path().map_err(Fault::fatal));
        let real_paths = real_paths.collect::<Result<Vec<_>, _>>()?;
        for (index, location) in self.paths.iter().enumerate().skip(task.index).step_by(task.count) {
            let (name, path) = (real_paths[index].display().to_string(), location.path.clone());
            if real_paths[..index].contains(&real_paths[index]) {
                return Err(Fault::fatal(format!("{name} is listed twice, once as {}; remove one", path.display())));
            }
            if !location.is_stream() {
                let (stored, charge) = (positions.get(&name).map(Vec::as_slice), Charge::new(task.memory.clone()));
                readers.push_back(Reader::open(location, name, &self.format, stored, charge)?);
            } else if self.paths.len() > 1 {
                return Err(Fault::fatal(format!("{name} is a pipe or a device; give it a spout of its own")));
            } else {
                let warning = format!("{name} is a pipe or a device, so it cannot be read again after a crash");
                task.log.write(Level::Warn, task.index, &warning);
                return Ok(Box::new(Pipe::spawn(name, &self.format, move || File::open(path))?));
            }
        }
        Ok(Box::new(Files { readers }))
    }
}

/// The files that have more to read. They take turns, so that none holds the watermark back for long.
struct Files {
    readers: VecDeque<Reader>,
}

#[async_trait]
impl Source for Files {
    fn partitions(&self) -> Vec<String> {
        self.readers.iter().map(|reader| reader.partition().to_owned()).collect()
    }

    async fn poll(&mut self, max_rows: usize) -> Result<Polled, Fault> {
        let mut chunks = Vec::new();
        let block_bytes = (BLOCK_BYTES / self.readers.len().max(1)).max(MIN_BLOCK_BYTES);
        if let Some(mut reader) = self.readers.pop_front() {
            if reader.is_starved() {
                reader = blocking(move || reader.fill(block_bytes).map(|()| reader)).await?;
            }
            chunks.extend(reader.next_chunk(max_rows)?);
            if !reader.is_finished() {
                self.readers.push_back(reader);
            }
        }
        Ok(Polled { chunks, resume: if self.readers.is_empty() { Resume::Never } else { Resume::Now } })
    }
}
