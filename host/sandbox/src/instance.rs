//! One running copy of a plugin, in a store of its own. Every call into a plugin goes through here.

use std::{pin::pin, sync::Arc, time::Duration};

use arashi_model::{Call, Fault, Limits, shorten};
use wasmtime::{
    Store, StoreContextMut, UpdateDeadline, WasmBacktrace,
    component::{self, ComponentNamedList, Lift, Lower, TypedFunc},
};

use crate::{
    check::{MAX_MESSAGE_BYTES, Violation},
    code::Code,
    crash,
    deadline::Deadline,
    imports::{Context, Surroundings},
    memory::MemoryLimit,
    ticker::Ticker,
    wit::{self, Bounded, MAX_TRANSFER_BYTES, types},
};

const MAX_HANDLES: usize = 10_000;

pub type Function<P, R> = TypedFunc<P, (Bounded<R>,)>;

/// A function of a plugin that returns `R` or an error of its own.
pub type Fallible<P, R> = Function<P, Result<R, types::Error>>;

pub struct Instance {
    /// The subject of its messages, such as `` `words/split` ``.
    who: String,
    /// Gone, with all of its memory, once a call has trapped or been abandoned.
    store: Option<Store<Context>>,
    exports: component::Instance,
    ticker: Arc<Ticker>,
    deadline: Deadline,
}

impl Instance {
    /// No call may take longer than `ceiling` until it has been opened.
    pub async fn new(
        code: &Code,
        who: String,
        limits: Limits,
        ceiling: Duration,
        surroundings: Surroundings,
    ) -> Result<Self, Fault> {
        let deadline = Deadline::new(limits, ceiling);
        let memory = MemoryLimit::new(limits.memory_bytes, code.bookkeeping_bytes, surroundings.memory.clone())?;
        let context = Context::new(memory, deadline.clone(), code.ticker.clone(), surroundings);
        let mut store = Store::new(code.linked.engine(), context);
        store.limiter(|context| &mut context.memory);
        store.set_hostcall_fuel(MAX_TRANSFER_BYTES);
        store.set_max_component_handles(MAX_HANDLES);
        store.epoch_deadline_callback(|store| Ok(interrupt(store)));
        begin_slice(&mut store);
        let started = run(&code.ticker, &deadline, code.linked.instantiate_async(&mut store)).await;
        let exports = started.map_err(|error| crash::explain_start(&who, &error, store.data_mut().end_call()))?;
        Ok(Self { who, store: Some(store), exports, ticker: code.ticker.clone(), deadline })
    }

    /// Finds a function of one of our interfaces, and checks its type.
    pub fn function<P, R>(&mut self, interface: &str, name: &str) -> Result<Function<P, R>, Fault>
    where
        P: ComponentNamedList + Lower,
        R: Lift,
    {
        let (interface, store) = (wit::interface(interface), self.store.as_mut().ok_or_else(|| cut_short(&self.who))?);
        let found = self.exports.get_export_index(&mut *store, None, &interface);
        let found = found.and_then(|found| self.exports.get_export_index(&mut *store, Some(&found), name));
        let problem = match found.map(|found| self.exports.get_typed_func(store, found)) {
            Some(Ok(function)) => return Ok(function),
            Some(Err(error)) => format!("has `{name}` of the interface `{interface}` with the wrong type ({error:#})"),
            None => format!("does not export `{name}` of the interface `{interface}`"),
        };
        let problem = shorten(problem, MAX_MESSAGE_BYTES);
        Err(Fault::fatal(format!("{} {problem}; build it against Arashi's WIT", self.who)))
    }

    pub fn is_broken(&self) -> bool {
        self.store.is_none()
    }

    /// Lets the coming call read what the engine's call can.
    pub fn begin_call(&mut self, call: &Call<'_>) {
        if let Some(store) = &mut self.store {
            store.data_mut().begin_call(call);
        }
    }

    pub async fn call<P, R>(&mut self, function: Function<P, R>, parameters: P) -> Result<R, Fault>
    where
        P: ComponentNamedList + Lower,
        R: Lift + 'static,
    {
        let mut store = self.store.take().ok_or_else(|| cut_short(&self.who))?;
        begin_slice(&mut store);
        let returned = run(&self.ticker, &self.deadline, function.call_async(&mut store, parameters)).await;
        let panic = store.data_mut().end_call();
        let (Bounded(result),) = returned.map_err(|error| crash::explain(&self.who, &error, panic))?;
        self.store = Some(store);
        Ok(result)
    }

    /// The first call of a task. Those after it have their whole call time.
    pub async fn open<P, R>(&mut self, function: Fallible<P, R>, parameters: P) -> Result<R, Fault>
    where
        P: ComponentNamedList + Lower,
        R: Lift + 'static,
    {
        let opened = self.try_call(function, parameters).await;
        self.deadline.lift_ceiling();
        opened
    }

    /// As `call`, where the plugin's own error is a fault too.
    pub async fn try_call<P, R>(&mut self, function: Fallible<P, R>, parameters: P) -> Result<R, Fault>
    where
        P: ComponentNamedList + Lower,
        R: Lift + 'static,
    {
        Ok(self.call(function, parameters).await??)
    }

    /// No retry can mend a plugin that breaks the rules.
    pub fn blame(&self, violation: Violation) -> Fault {
        Fault::fatal(format!("{} broke the plugin contract: {violation}; this is a bug in the plugin", self.who))
    }
}

fn begin_slice(store: &mut Store<Context>) {
    let ticks = store.data_mut().probe.begin_slice();
    store.set_epoch_deadline(ticks);
}

fn interrupt(mut store: StoreContextMut<'_, Context>) -> UpdateDeadline {
    if store.data().probe.is_sampling() {
        store.data().probe.record(&WasmBacktrace::capture(&store));
    }
    let context = store.data_mut();
    match context.probe.continue_slice() {
        Some(ticks) => UpdateDeadline::Continue(ticks),
        None => UpdateDeadline::YieldCustom(context.probe.begin_slice(), Box::pin(context.deadline.clone().pause())),
    }
}

fn cut_short(who: &str) -> Fault {
    Fault::crashed(format!("{who} needs a new instance, as its last call was cut short"))
}

async fn run<T>(
    ticker: &Ticker,
    deadline: &Deadline,
    call: impl Future<Output = wasmtime::Result<T>>,
) -> wasmtime::Result<T> {
    let _ticking = ticker.ticking();
    deadline.enforce(pin!(call)).await?
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sandbox::tests::{EMPTY_COMPONENT, code};

    /// `(memory 32) (func $spin (loop (br 0))) (start $spin)`, instantiated once.
    fn endless_start() -> Code {
        let (ty, function, memory, start) = ([1, 4, 1, 0x60, 0, 0], [3, 2, 1, 0], [5, 3, 1, 0, 32], [8, 1, 0]);
        let body = [10, 9, 1, 7, 0, 0x03, 0x40, 0x0C, 0, 0x0B, 0x0B];
        let module = [&b"\0asm\x01\0\0\0"[..], &ty, &function, &memory, &start, &body].concat();
        code(&[EMPTY_COMPONENT, &[1, module.len() as u8], &module, &[2, 4, 1, 0, 0, 0]].concat())
    }

    async fn start(code: &Code, limits: Limits) -> Fault {
        start_within(code, limits, Duration::MAX).await
    }

    async fn start_within(code: &Code, limits: Limits, ceiling: Duration) -> Fault {
        let surroundings = Surroundings::bare("mine", Arc::default());
        Instance::new(code, "`mine`".to_owned(), limits, ceiling, surroundings).await.err().unwrap()
    }

    #[tokio::test]
    async fn the_limits_hold_during_start_up() {
        let code = endless_start();
        let overdue = start(&code, Limits { call_time: Duration::from_millis(20), ..Limits::default() }).await;
        assert!(overdue.message.starts_with("`mine` ran past its call time of 20ms"), "{overdue}");
        let too_large = start(&code, Limits { memory_bytes: 1 << 20, ..Limits::default() }).await;
        assert!(too_large.message.starts_with("`mine` cannot start within its memory limit of 1 MiB"), "{too_large}");
        let patient = Limits { call_time: Duration::from_secs(600), ..Limits::default() };
        let capped = start_within(&code, patient, Duration::from_millis(30)).await;
        assert!(capped.message.contains("30ms, the most for starting"), "{capped}");
    }

    /// Calls a function that returns a list of `copies` lists, each of which is the whole of its one page.
    async fn return_aliases(copies: u8) -> Result<Vec<Vec<u8>>, Fault> {
        let section = |id: u8, content: &[u8]| [&[id, content.len() as u8], content].concat();
        let data = [&[1, 0, 0x41, 0, 0x0B, 32, 8, 0, 0, 0, copies, 0, 0, 0][..], &[0, 0, 0, 0, 0, 0, 1, 0].repeat(3)];
        let module = [
            b"\0asm\x01\0\0\0".to_vec(),
            section(1, &[1, 0x60, 0, 1, 0x7F]),
            section(3, &[1, 0]),
            section(5, &[1, 0, 1]),
            section(7, &[2, 1, b'm', 2, 0, 1, b'f', 0, 0]),
            section(10, &[1, 4, 0, 0x41, 0, 0x0B]),
            section(11, &data.concat()),
        ];
        let component = [
            EMPTY_COMPONENT.to_vec(),
            section(1, &module.concat()),
            section(2, &[1, 0, 0, 0]),
            section(6, &[2, 0, 0, 1, 0, 1, b'f', 0, 2, 1, 0, 1, b'm']),
            section(7, &[3, 0x70, 0x7D, 0x70, 0, 0x40, 0, 0, 1]),
            section(8, &[1, 0, 0, 0, 1, 3, 0, 2]),
            section(11, &[1, 0, 1, b'f', 1, 0, 0]),
        ];
        let (code, surroundings) = (code(&component.concat()), Surroundings::bare("mine", Arc::default()));
        let mut instance =
            Instance::new(&code, "it".to_owned(), Limits::default(), Duration::MAX, surroundings).await?;
        let function = instance.exports.get_typed_func(instance.store.as_mut().unwrap(), "f").unwrap();
        instance.call(function, ()).await
    }

    #[tokio::test]
    async fn a_result_is_bounded_by_the_memory_that_it_comes_from() {
        assert_eq!(return_aliases(1).await.unwrap()[0].len(), 1 << 16);
        let refused = return_aliases(3).await.unwrap_err();
        assert!(refused.message.contains("more than twice its memory"), "{refused}");
    }

    /// The test's runtime has one thread.
    #[tokio::test]
    async fn a_spinner_lets_others_use_its_thread() {
        let code = endless_start();
        let neighbour = async {
            for _ in 0..5 {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        };
        tokio::select! {
            biased;
            fault = start(&code, Limits::default()) => panic!("the neighbour starved until {fault}"),
            () = neighbour => {}
        }
    }
}
