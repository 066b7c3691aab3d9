//! `--watch`: notices saves, and builds and plans on a thread of its own while the run goes on.
//!
//! It looks at the files several times a second. That sees a file that an editor has renamed into place,
//! and works on shared and mounted folders, where the system tells of no changes.

use std::{
    fs,
    os::unix::fs::FileTypeExt,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
        mpsc as blocking,
    },
    thread,
    time::{Duration, Instant, SystemTime},
};

use anyhow::Context;
use arashi_plan::{Plan, Recipe};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::sync::mpsc;

use super::Version;
use crate::{
    arguments::TopologySource,
    build::{Glance, Inputs},
    exit::Failure,
    load::{self, Source},
    terminal,
};

const LOOK_EVERY: Duration = Duration::from_millis(100);
/// A burst of saves is over when nothing has changed for this long.
const SETTLING_TIME: Duration = Duration::from_millis(50);

pub struct Watcher {
    versions: mpsc::Receiver<Version>,
    verdicts: blocking::Sender<bool>,
    has_ended: Arc<AtomicBool>,
}

impl Watcher {
    /// Waits until the topology is valid, and gives that version.
    pub(super) fn start(source: &TopologySource) -> Result<(Version, Self), Failure> {
        // A mistyped name is not worth waiting on.
        Source::read(source)?;
        if !source.file.is_file() {
            return Err(Failure::usage(format!("--watch needs a file, and {} is not one", source.file.display())));
        }
        let has_ended = Arc::new(AtomicBool::new(false));
        let mut files = Files::new(source.clone(), has_ended.clone());
        let (first, mut running) = loop {
            match files.load() {
                Ok(loaded) => break loaded,
                Err(failure) => drop(failure.report()),
            }
            say_failed(true);
            files.wait_for_change();
        };
        let ((offers, versions), (verdicts, heard)) = (mpsc::channel(1), blocking::channel());
        let watch = move || -> Option<()> {
            loop {
                let has_new_input = files.wait_for_change();
                match files.load() {
                    Ok((_, digest)) if digest == running && !has_new_input => {
                        terminal::say("the topology and its plugins are as they were");
                    }
                    Ok((version, digest)) => {
                        offers.blocking_send(version).ok()?;
                        if heard.recv().ok()? {
                            running = digest;
                        }
                    }
                    // The Ctrl-C that is stopping the run reached the compiler too.
                    Err(_) if offers.is_closed() => return None,
                    Err(failure) => {
                        failure.report();
                        say_failed(files.has_ended.load(SeqCst));
                    }
                }
            }
        };
        thread::Builder::new().name("arashi-watch".into()).spawn(watch).context("cannot start a thread")?;
        Ok((first, Self { versions, verdicts, has_ended }))
    }

    /// Each must get a verdict.
    pub(super) async fn next(&mut self) -> Option<Version> {
        self.versions.recv().await
    }

    pub fn stop(&mut self) {
        self.versions.close();
    }

    pub fn note_verdict(&self, is_running: bool) {
        self.has_ended.fetch_and(!is_running, SeqCst);
        self.verdicts.send(is_running).ok();
    }

    /// From now on, a change to an input file counts too.
    pub fn note_end(&self) {
        self.has_ended.store(true, SeqCst);
    }

    pub fn say_failed(&self) {
        say_failed(self.has_ended.load(SeqCst));
    }
}

fn say_failed(has_ended: bool) {
    terminal::say(if has_ended { "waiting for a fix; Ctrl-C stops" } else { "the last good version goes on" });
}

/// What the last load read, and how that looked. With no look, it may have changed meanwhile.
struct Files {
    source: TopologySource,
    code: (Inputs, Option<Glance>),
    input: (Inputs, Glance),
    has_ended: Arc<AtomicBool>,
}

impl Files {
    fn new(source: TopologySource, has_ended: Arc<AtomicBool>) -> Self {
        Self { source, code: Default::default(), input: Default::default(), has_ended }
    }

    /// The digest is of the topology file and its components.
    fn load(&mut self) -> Result<(Version, Vec<u8>), Failure> {
        let (started, before) = (SystemTime::now(), self.code.0.glance());
        let mut code = Inputs::default();
        code.path(&self.source.file);
        let loaded = read(&self.source, &mut code);
        let glance = code.glance();
        let is_stale = self.code.0.glance() != before || code.edited_since(started, &load::cache_dir()?);
        self.code = (code, (!is_stale).then_some(glance));

        let mut input = Inputs::default();
        for file in loaded.iter().flat_map(|(version, _)| input_files(&version.plan)) {
            match fs::metadata(file).map(|file| file.file_type()) {
                Ok(kind) if kind.is_fifo() => {
                    let pipe = file.display();
                    return Err(Failure::usage(format!("--watch cannot hand the pipe {pipe} on; read it as `stdin`")));
                }
                // A sink may write to a folder, which would set the run off again and again.
                Ok(kind) if kind.is_dir() => {}
                _ => input.path(file),
            }
        }
        self.input = (input.clone(), input.glance());
        loaded
    }

    /// Says whether an input file is among what changed.
    fn wait_for_change(&self) -> bool {
        let look = || (Some(self.code.0.glance()), self.has_ended.load(SeqCst).then(|| self.input.0.glance()));
        let has_new_input = |input: &Option<Glance>| input.as_ref().is_some_and(|input| *input != self.input.1);
        let mut last = loop {
            let (began, (code, input)) = (Instant::now(), look());
            if code != self.code.1 || has_new_input(&input) {
                break (code, input);
            }
            // A very large project gets a tenth of a core.
            thread::sleep(LOOK_EVERY.max(began.elapsed() * 10));
        };
        // A file that never rests must not put the change off for ever.
        for _ in 0..20 {
            thread::sleep(SETTLING_TIME);
            if std::mem::replace(&mut last, look()) == last {
                break;
            }
        }
        has_new_input(&last.1)
    }
}

fn read(source: &TopologySource, inputs: &mut Inputs) -> Result<(Version, Vec<u8>), Failure> {
    let source = Source::read(source)?;
    let (document, mut digest) = (source.parse(), Sha256::new_with_prefix(&source.bytes));
    let mut components = Inputs::default();
    let plugins = load::plugins(&document, |_, path| {
        load::component_noting(path, inputs).inspect(|component: &PathBuf| components.path(component))
    })?;
    components.digest(&mut digest);
    let plan = arashi_plan::check(document, &plugins)?;
    Ok((Version { plan, plugins }, digest.finalize().to_vec()))
}

/// The paths that `file` spouts read.
fn input_files(plan: &Plan) -> Vec<&Path> {
    let spouts = plan.graph.nodes.iter().filter(|node| node.inputs.is_empty());
    let paths = spouts.filter_map(|node| match &node.body {
        Recipe::Export(it) if it.export.plugin.is_none() && it.export.name == "file" => it.export.config.get("path"),
        _ => None,
    });
    let paths = paths.flat_map(|paths| paths.as_array().map_or(std::slice::from_ref(paths), Vec::as_slice));
    paths.filter_map(Value::as_str).map(Path::new).collect()
}
