//! The `file` spout.

use std::{fs::File, sync::Arc};

use arashi_model::{Fault, Features, Level, Positions, Source, SourceFactory, Task};
use async_trait::async_trait;
use serde_json::Value;

use super::{Common, Location, blocking, follow::Follow, once::Once, survey::Survey};
use crate::{Access, Config, Connector, format::InputFormat, pipe::Pipe};

const MAX_PATHS: usize = 256;

pub fn configure(config: &mut Config<'_>) -> Option<Connector> {
    let (paths, follows) = (read_paths(config), config.flag("follow").unwrap_or(false));
    let format = InputFormat::configure(config)?;
    if follows && format.is_whole() {
        config.problem(&["follow"], "`format: bytes` reads each file whole, so it cannot follow one; remove `follow`");
    }
    // Rotation moves a file from name to name, so one task has to see them all.
    let features = Features { single_task: follows, ..Features::default() };
    Some(Connector::spout(
        format.fields(),
        features,
        FileSpout { paths: paths?, format, follows, survey: Common::new() },
    ))
}

fn read_paths(config: &mut Config<'_>) -> Option<Vec<Location>> {
    let listed = match config.require("path", "input.txt")? {
        Value::Array(listed) => listed,
        one => return config.location(&["path"], one, Access::Read).map(|path| vec![path]),
    };
    if !(1..=MAX_PATHS).contains(&listed.len()) {
        config.problem(&["path"], format!("`path` must list 1 to {MAX_PATHS} files, but has {}", listed.len()));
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
    follows: bool,
    survey: Arc<Common<Survey>>,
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
        let Self { paths, format, .. } = self;
        let survey = match &paths[..] {
            [stream] if stream.is_stream() && task.index == 0 => return open_stream(stream, format, task),
            [stream] if stream.is_stream() => Arc::default(),
            _ if self.follows => return Ok(Box::new(Follow::open(paths, format, task, positions)?)),
            _ => self.survey.get_or_make(|| Survey::take(paths, format, task.count, positions))?,
        };
        Ok(Box::new(Once::open(survey, format, task, positions)?))
    }
}

fn open_stream(location: &Location, format: &InputFormat, task: &Task) -> Result<Box<dyn Source>, Fault> {
    let (name, path) = (location.real_path().map_err(Fault::fatal)?.display().to_string(), location.path.clone());
    let warning = format!("{name} is a pipe or a device, so it cannot be read again after a crash");
    task.log.write(Level::Warn, task.index, &warning);
    Ok(Box::new(Pipe::spawn(name, format, move || File::open(path))?))
}
