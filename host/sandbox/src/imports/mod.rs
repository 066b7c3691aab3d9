//! All that a plugin can reach: our interfaces, and a WASI with no authority but to read granted folders.

mod folders;
mod host;
mod http;
mod metrics;
mod state;
mod stdio;

use std::sync::Arc;

use arashi_model::{Charge, Clock, Description, Level, Log, MemoryBudget, PluginMetrics, SystemClock, Task};
use arashi_outbound::http::Client;
use wasmtime::{
    Engine,
    component::{HasSelf, Linker, ResourceTable},
};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use self::{folders::OpenFiles, state::StateReader, stdio::LogStream};
use crate::{Reach, Tasks, crash::Panic, deadline::Deadline, memory::MemoryLimit, profile::Probe, ticker::Ticker, wit};

const MAX_RANDOM_BYTES: u32 = 64 << 10;
const MAX_WASI_RESOURCES: usize = 1024;
/// Fewer, as each may be a stream with a buffer.
const MAX_WASI_RESOURCES_WITH_FOLDERS: usize = 256;

pub fn linker(engine: &Engine) -> wasmtime::Result<Linker<Context>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    folders::add_to_linker(&mut linker)?;
    wit::host::add_to_linker::<_, HasSelf<Context>>(&mut linker, |context| context)?;
    wit::http::add_to_linker::<_, HasSelf<Context>>(&mut linker, |context| context)?;
    wit::metrics::add_to_linker::<_, HasSelf<Context>>(&mut linker, |context| context)?;
    wit::state::add_to_linker::<_, HasSelf<Context>>(&mut linker, |context| context)?;
    Ok(linker)
}

/// Where an instance finds itself.
pub struct Surroundings {
    log: Arc<Log>,
    metrics: Arc<PluginMetrics>,
    footprint: Charge,
    task: usize,
    /// What a profile knows it by.
    identity: Option<Tasks>,
    clock: Arc<dyn Clock>,
    state: Option<StateReader>,
    reach: Option<Arc<Reach>>,
    pub memory: Arc<MemoryBudget>,
}

impl Surroundings {
    /// For an instance that only answers the catalog's questions.
    pub fn bare(plugin: &str, memory: Arc<MemoryBudget>) -> Self {
        let log = Arc::new(Log::new(plugin));
        Self {
            log,
            metrics: Arc::default(),
            footprint: Charge::new(Arc::default()),
            task: 0,
            identity: None,
            clock: Arc::new(SystemClock),
            state: None,
            reach: None,
            memory,
        }
    }

    pub fn of_task(task: &Task, description: Arc<Description>, reach: Arc<Reach>) -> Self {
        let state = Some(StateReader::new(description, task.store.clone()));
        Self {
            log: task.log.clone(),
            metrics: task.metrics.clone(),
            footprint: Charge::new(task.plugin_memory.clone()),
            task: task.index,
            identity: Some(Tasks {
                memory: task.memory.clone(),
                topology: task.topology.clone(),
                component: task.component.clone(),
                index: Some(task.index),
            }),
            clock: task.clock.clone(),
            state,
            reach: Some(reach),
            memory: task.memory.clone(),
        }
    }
}

/// The host's side of one instance.
pub struct Context {
    pub memory: MemoryLimit,
    pub deadline: Deadline,
    pub probe: Probe,
    surroundings: Surroundings,
    panic: Option<Panic>,
    wasi: WasiCtx,
    resources: ResourceTable,
    open_files: OpenFiles,
    http: Option<Client>,
}

impl Context {
    pub fn new(memory: MemoryLimit, deadline: Deadline, ticker: Arc<Ticker>, mut surroundings: Surroundings) -> Self {
        let probe = Probe::new(surroundings.identity.take(), ticker);
        let stream = |level| LogStream::new(surroundings.log.clone(), surroundings.task, level);
        let wasi = WasiCtx::builder()
            .stdout(stream(Level::Info))
            .stderr(stream(Level::Warn))
            .max_random_size(MAX_RANDOM_BYTES.into())
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .build();
        let mut resources = ResourceTable::new();
        let has_folders = surroundings.reach.as_ref().is_some_and(|reach| !reach.folders.is_empty());
        resources.set_max_capacity(if has_folders { MAX_WASI_RESOURCES_WITH_FOLDERS } else { MAX_WASI_RESOURCES });
        Self {
            memory,
            deadline,
            probe,
            surroundings,
            panic: None,
            wasi,
            resources,
            open_files: OpenFiles::default(),
            http: None,
        }
    }

    pub fn begin_call(&mut self, call: &arashi_model::Call<'_>) {
        if let Some(state) = &mut self.surroundings.state {
            state.begin_call(call);
        }
    }

    /// Forgets all that belonged to the call, and returns the panic that it reported.
    pub fn end_call(&mut self) -> Option<Panic> {
        if let Some(state) = &mut self.surroundings.state {
            state.end_call();
        }
        self.open_files.forget_closed();
        self.surroundings.footprint.set(self.memory.used());
        self.panic.take()
    }
}

impl WasiView for Context {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.resources }
    }
}
