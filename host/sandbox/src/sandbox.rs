//! Turns a file's bytes into a plugin, or says why not.

use std::{
    collections::HashMap,
    num::NonZeroUsize,
    path::PathBuf,
    sync::{Arc, Weak},
};

use arashi_model::{Charge, Fault, FaultKind, MemoryBudget, shorten};
use parking_lot::Mutex;
use wasmparser::{KnownCustom, Name, Parser, Payload};
use wasmtime::{Config, Engine, component::Linker};

use crate::{
    Allowance, Plugin,
    cache::{self, Cache, Compiled},
    check::MAX_MESSAGE_BYTES,
    code::Code,
    imports::{self, Context},
    profile::MAX_FRAMES,
    ticker::Ticker,
    wit,
};

pub const MAX_COMPONENT_BYTES: usize = 128 << 20;
const MAX_CODE_BYTES: usize = 256 << 20;
const MAX_DEPTH: usize = 100;
const MAX_NAME_BYTES: usize = 64 << 10;

/// Its message follows one that names the plugin.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("it is larger than the limit of {} MiB; build it optimised and without debug information", MAX_COMPONENT_BYTES >> 20)]
    TooLarge,
    #[error("it is not a WebAssembly file; give a plugin's source folder, or the .wasm that `arashi build` makes")]
    NotWasm,
    #[error("it is a core WebAssembly module, not a component; make one with `arashi build`")]
    CoreModule,
    #[error("it has components nested more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("it has a function whose name is longer than {} KiB; strip its names", MAX_NAME_BYTES >> 10)]
    NameTooLong,
    #[error("it is not a valid WebAssembly component: {0}")]
    Invalid(String),
    #[error("it is not an Arashi plugin: it does not export the interface `{}`; {exports}", wit::interface("catalog"))]
    WrongInterface { exports: String },
    #[error("it needs an import that Arashi does not offer (it has `arashi:plugin` 1 and WASI 0.2 without HTTP): {0}")]
    Imports(String),
    #[error("it could not list its exports: {0}")]
    Catalog(Fault),
    #[error("its machine code is larger than the limit of {} MiB; split it into smaller plugins", MAX_CODE_BYTES >> 20)]
    CodeTooLarge,
    #[error("its machine code is not in the cache")]
    NotCompiled,
    /// Not the component's fault.
    #[error(transparent)]
    Unavailable(Fault),
}

/// The compiler and the host's imports. One serves a whole process.
#[derive(Clone)]
pub struct Sandbox {
    linker: Arc<Linker<Context>>,
    ticker: Arc<Ticker>,
    cache: Option<Cache>,
    /// By the hashes of their components.
    loaded: Arc<Mutex<HashMap<String, Weak<Code>>>>,
}

impl Sandbox {
    /// Compiled code is kept in `cache_dir`, and run from there: only this user may write to it.
    pub fn new(cache_dir: Option<PathBuf>) -> anyhow::Result<Self> {
        let mut config = Config::new();
        config.epoch_interruption(true).wasm_memory64(false).wasm_gc(false);
        let engine = Engine::new(config.wasm_backtrace_max_frames(NonZeroUsize::new(MAX_FRAMES)))?;
        let (linker, ticker) = (Arc::new(imports::linker(&engine)?), Arc::new(Ticker::start(engine)?));
        Ok(Self { linker, ticker, cache: cache_dir.map(Cache::new), loaded: Arc::default() })
    }

    /// Blocks while it compiles, which has no limits. `name` is what the faults of its tasks call the plugin.
    pub fn load(&self, name: &str, bytes: &[u8], allowance: &Allowance) -> Result<Plugin, LoadError> {
        plugin(name, Arc::new(self.link(&self.compile(bytes, self.cache.as_ref())?)?), allowance)
    }

    /// Checks a component and puts its machine code in the cache, running none of it.
    /// This is for a process that can be held to limits, and that another can afford to lose.
    pub fn precompile(&self, bytes: &[u8]) -> Result<(), LoadError> {
        let compiled = self.compile(bytes, None)?;
        self.link(&compiled)?;
        let image = compiled.component.image_range();
        if image.end.addr() - image.start.addr() > MAX_CODE_BYTES {
            return Err(LoadError::CodeTooLarge);
        }
        let cache = self.cache.as_ref().ok_or(LoadError::NotCompiled)?;
        let not_kept = |error| LoadError::Unavailable(Fault::unavailable(format!("cannot keep machine code: {error}")));
        cache.write(&cache.path(self.linker.engine(), &cache::hash(bytes)), &compiled).map_err(not_kept)
    }

    /// Whether [`Sandbox::precompile`] has accepted the component with this SHA-256, and its code is still there.
    pub fn is_precompiled(&self, hash: &str) -> bool {
        self.cache.as_ref().is_some_and(|cache| cache.path(self.linker.engine(), hash).exists())
    }

    /// Removes a component's machine code from the cache. Plugins that are loaded keep theirs. Blocks.
    pub fn discard_precompiled(&self, hash: &str) {
        // Whatever stays is evicted in its turn.
        self.cache.iter().for_each(|cache| _ = std::fs::remove_file(cache.path(self.linker.engine(), hash)));
    }

    /// Never compiles. Plugins with one hash share their code. Blocks.
    pub fn load_precompiled(&self, name: &str, hash: &str, allowance: &Allowance) -> Result<Plugin, LoadError> {
        let loaded = self.loaded.lock().get(hash).and_then(Weak::upgrade);
        plugin(name, loaded.map_or_else(|| self.read_code(hash, &allowance.memory), Ok)?, allowance)
    }

    fn read_code(&self, hash: &str, memory: &Arc<MemoryBudget>) -> Result<Arc<Code>, LoadError> {
        let path = self.cache.as_ref().ok_or(LoadError::NotCompiled)?.path(self.linker.engine(), hash);
        let file_bytes = path.metadata().map_err(|_| LoadError::NotCompiled)?.len();
        let mut reading = Charge::new(memory.clone());
        reading.try_set(file_bytes as usize).map_err(LoadError::Unavailable)?;
        let Some(compiled) = cache::read(self.linker.engine(), &path) else {
            // Damaged, so it must not pass for precompiled.
            std::fs::remove_file(path).ok();
            return Err(LoadError::NotCompiled);
        };
        let code = Arc::new(self.link(&compiled)?);

        let mut loaded = self.loaded.lock();
        // Another thread may have read it meanwhile.
        let code = loaded.get(hash).and_then(Weak::upgrade).unwrap_or(code);
        loaded.retain(|_, code| code.strong_count() > 0);
        loaded.insert(hash.to_owned(), Arc::downgrade(&code));
        Ok(code)
    }

    fn compile(&self, bytes: &[u8], cache: Option<&Cache>) -> Result<Compiled, LoadError> {
        match bytes {
            _ if bytes.len() > MAX_COMPONENT_BYTES => return Err(LoadError::TooLarge),
            [0, b'a', b's', b'm', 1, 0, 0, 0, ..] => return Err(LoadError::CoreModule),
            [0, b'a', b's', b'm', ..] if is_too_deep(bytes) => return Err(LoadError::TooDeep),
            [0, b'a', b's', b'm', ..] if has_long_name(bytes) => return Err(LoadError::NameTooLong),
            [0, b'a', b's', b'm', ..] => {}
            _ => return Err(LoadError::NotWasm),
        }
        let engine = self.linker.engine();
        let compiled = match cache {
            Some(cache) => cache.get_or_compile(engine, bytes),
            None => Compiled::new(engine, bytes),
        };
        compiled.map_err(|error| LoadError::Invalid(explain(&error)))
    }

    fn link(&self, Compiled { component, bookkeeping_bytes }: &Compiled) -> Result<Code, LoadError> {
        if component.get_export_index(None, wit::interface("catalog").as_str()).is_none() {
            let ty = component.component_type();
            let names: Vec<_> = ty.exports(self.linker.engine()).take(8).map(|(name, _)| format!("`{name}`")).collect();
            let exports = if names.is_empty() { "nothing".to_owned() } else { names.join(", ") };
            return Err(LoadError::WrongInterface {
                exports: shorten(format!("it exports {exports}"), MAX_MESSAGE_BYTES),
            });
        }
        let linked = self.linker.instantiate_pre(component).map_err(|error| LoadError::Imports(explain(&error)))?;
        Ok(Code::new(linked, self.ticker.clone(), *bookkeeping_bytes))
    }
}

/// The compiler's memory grows with the square of the depth. What does not parse is left for it to explain.
fn is_too_deep(wasm: &[u8]) -> bool {
    let mut depth = 0;
    Parser::new(0).parse_all(wasm).map_while(Result::ok).any(|payload| {
        match payload {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            _ => {}
        }
        depth > MAX_DEPTH
    })
}

/// A backtrace has a copy of the name for each of its frames.
fn has_long_name(wasm: &[u8]) -> bool {
    Parser::new(0).parse_all(wasm).map_while(Result::ok).any(|payload| {
        let Payload::CustomSection(section) = payload else { return false };
        let KnownCustom::Name(names) = section.as_known() else { return false };
        names.map_while(Result::ok).any(|names| match names {
            Name::Function(names) => names.into_iter().map_while(Result::ok).any(|it| it.name.len() > MAX_NAME_BYTES),
            _ => false,
        })
    })
}

fn plugin(name: &str, code: Arc<Code>, allowance: &Allowance) -> Result<Plugin, LoadError> {
    Plugin::new(name, code, allowance).map_err(|fault| match fault.kind {
        FaultKind::Unavailable => LoadError::Unavailable(fault),
        _ => LoadError::Catalog(fault),
    })
}

fn explain(error: &wasmtime::Error) -> String {
    shorten(format!("{error:#}"), MAX_MESSAGE_BYTES)
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub const EMPTY_COMPONENT: &[u8] = b"\0asm\x0d\0\x01\0";

    /// Links any component, plugin or not.
    pub fn code(bytes: &[u8]) -> Code {
        let sandbox = Sandbox::new(None).unwrap();
        let linked = sandbox.linker.instantiate_pre(&sandbox.compile(bytes, None).unwrap().component).unwrap();
        Code::new(linked, sandbox.ticker, 0)
    }

    fn refusal(bytes: &[u8]) -> LoadError {
        Sandbox::new(None).unwrap().load("mine", bytes, &Allowance::default()).err().unwrap()
    }

    #[test]
    fn each_wrong_file_gets_its_own_refusal() {
        assert!(matches!(refusal(b""), LoadError::NotWasm));
        assert!(matches!(refusal(b"(component)"), LoadError::NotWasm));
        assert!(matches!(refusal(b"\0asm\x01\0\0\0"), LoadError::CoreModule));
        assert!(matches!(refusal(b"\0asm\x0d\0\x01\0\x01\x7f"), LoadError::Invalid(_)));
        assert!(matches!(refusal(EMPTY_COMPONENT), LoadError::WrongInterface { .. }));
        assert!(matches!(refusal(&vec![0; MAX_COMPONENT_BYTES + 1]), LoadError::TooLarge));
    }

    #[test]
    fn a_function_name_is_bounded() {
        let named = |bytes| {
            let (mut functions, mut names) = (wasm_encoder::NameMap::new(), wasm_encoder::NameSection::new());
            functions.append(0, &"f".repeat(bytes));
            names.functions(&functions);
            let (mut module, mut component) = (wasm_encoder::Module::new(), wasm_encoder::Component::new());
            component.section(&wasm_encoder::ModuleSection(module.section(&names)));
            refusal(&component.finish())
        };
        assert!(matches!(named(MAX_NAME_BYTES), LoadError::WrongInterface { .. }));
        assert!(matches!(named(MAX_NAME_BYTES + 1), LoadError::NameTooLong));
    }
}
