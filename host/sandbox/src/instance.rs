//! One running copy of a plugin, in a store of its own. Every call into a plugin goes through here.

use std::{pin::pin, sync::Arc};

use arashi_model::{Fault, Limits, shorten};
use wasmtime::{
    Store, UpdateDeadline,
    component::{self, ComponentNamedList, InstancePre, Lift, Lower, TypedFunc},
};

use crate::{
    check::{MAX_MESSAGE_BYTES, Violation},
    crash,
    deadline::{Deadline, TICKS_PER_SLICE},
    imports::{Context, Surroundings},
    ticker::Ticker,
    wit::{self, types},
};

/// The most that one result, or the arguments of one import, may copy out of a plugin.
pub const MAX_TRANSFER_BYTES: usize = 128 << 20;
const MAX_HANDLES: usize = 10_000;

/// A function of a plugin that returns `R` or an error of its own.
pub type Fallible<P, R> = TypedFunc<P, (Result<R, types::Error>,)>;

/// A component that is compiled and linked.
#[derive(Clone)]
pub struct Code {
    pub linked: InstancePre<Context>,
    pub ticker: Arc<Ticker>,
}

pub struct Instance {
    /// The subject of its messages, such as `` `words/split` ``.
    who: String,
    store: Store<Context>,
    exports: component::Instance,
    ticker: Arc<Ticker>,
    deadline: Deadline,
    /// A call trapped or was abandoned, so the store cannot be entered again.
    is_broken: bool,
}

impl Instance {
    pub async fn new(code: &Code, who: String, limits: Limits, surroundings: Surroundings) -> Result<Self, Fault> {
        let deadline = Deadline::new(limits.call_time);
        let context = Context::new(limits.memory_bytes, deadline.clone(), surroundings);
        let mut store = Store::new(code.linked.engine(), context);
        store.limiter(|context| &mut context.memory);
        store.set_hostcall_fuel(MAX_TRANSFER_BYTES);
        store.set_max_component_handles(MAX_HANDLES);
        store.epoch_deadline_callback(|store| {
            Ok(UpdateDeadline::YieldCustom(TICKS_PER_SLICE, Box::pin(store.data().deadline.clone().pause())))
        });
        store.set_epoch_deadline(TICKS_PER_SLICE);
        let started = run(&code.ticker, &deadline, code.linked.instantiate_async(&mut store)).await;
        let exports = started.map_err(|error| crash::explain(&who, &error, store.data_mut().end_call()))?;
        Ok(Self { who, store, exports, ticker: code.ticker.clone(), deadline, is_broken: false })
    }

    /// Finds a function of one of our interfaces, and checks its type.
    pub fn function<P, R>(&mut self, interface: &str, name: &str) -> Result<TypedFunc<P, R>, Fault>
    where
        P: ComponentNamedList + Lower,
        R: ComponentNamedList + Lift,
    {
        let interface = wit::interface(interface);
        let found = self.exports.get_export_index(&mut self.store, None, &interface);
        let found = found.and_then(|found| self.exports.get_export_index(&mut self.store, Some(&found), name));
        let problem = match found.map(|found| self.exports.get_typed_func(&mut self.store, found)) {
            Some(Ok(function)) => return Ok(function),
            Some(Err(error)) => format!("has `{name}` of the interface `{interface}` with the wrong type ({error:#})"),
            None => format!("does not export `{name}` of the interface `{interface}`"),
        };
        let problem = shorten(problem, MAX_MESSAGE_BYTES);
        Err(Fault::fatal(format!("{} {problem}; build it against Arashi's WIT", self.who)))
    }

    pub fn is_broken(&self) -> bool {
        self.is_broken
    }

    pub fn context(&mut self) -> &mut Context {
        self.store.data_mut()
    }

    pub async fn call<P, R>(&mut self, function: TypedFunc<P, (R,)>, parameters: P) -> Result<R, Fault>
    where
        P: ComponentNamedList + Lower,
        R: Lift + 'static,
    {
        if std::mem::replace(&mut self.is_broken, true) {
            return Err(Fault::crashed(format!("{} needs a new instance, as its last call was cut short", self.who)));
        }
        self.store.set_epoch_deadline(TICKS_PER_SLICE);
        let returned = run(&self.ticker, &self.deadline, function.call_async(&mut self.store, parameters)).await;
        let panic = self.store.data_mut().end_call();
        let (result,) = returned.map_err(|error| crash::explain(&self.who, &error, panic))?;
        self.is_broken = false;
        Ok(result)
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
    use std::time::Duration;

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
        Instance::new(code, "`mine`".to_owned(), limits, Surroundings::bare("mine")).await.err().unwrap()
    }

    #[tokio::test]
    async fn the_limits_hold_during_start_up() {
        let code = endless_start();
        let overdue = start(&code, Limits { call_time: Duration::from_millis(20), ..Limits::default() }).await;
        assert!(overdue.message.starts_with("`mine` ran past its call time of 20ms"), "{overdue}");
        let too_large = start(&code, Limits { memory_bytes: 1 << 20, ..Limits::default() }).await;
        assert!(too_large.message.starts_with("`mine` cannot start within its memory limit of 1 MiB"), "{too_large}");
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
