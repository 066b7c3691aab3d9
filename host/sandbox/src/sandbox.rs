//! Turns a file's bytes into a plugin, or says why not.

use std::{path::PathBuf, sync::Arc};

use arashi_model::{Fault, shorten};
use wasmtime::{
    Config, Engine,
    component::{Component, Linker},
};

use crate::{
    Plugin,
    cache::Cache,
    check::MAX_MESSAGE_BYTES,
    imports::{self, Context},
    instance::Code,
    ticker::Ticker,
    wit,
};

pub const MAX_COMPONENT_BYTES: usize = 128 << 20;

/// Its message follows one that names the plugin.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("it is larger than the limit of {} MiB; build it optimised and without debug information", MAX_COMPONENT_BYTES >> 20)]
    TooLarge,
    #[error("it is not a WebAssembly file; give a plugin's source folder, or the .wasm that `arashi build` makes")]
    NotWasm,
    #[error("it is a core WebAssembly module, not a component; make one with `arashi build`")]
    CoreModule,
    #[error("it is not a valid WebAssembly component: {0}")]
    Invalid(String),
    #[error("it is not an Arashi plugin: it does not export the interface `{}`; {exports}", wit::interface("catalog"))]
    WrongInterface { exports: String },
    #[error("it needs an import that Arashi does not offer (it has `arashi:plugin` 1 and WASI 0.2 without HTTP): {0}")]
    Imports(String),
    #[error("it could not list its exports: {0}")]
    Catalog(Fault),
}

/// The compiler and the host's imports. One serves a whole process.
#[derive(Clone)]
pub struct Sandbox {
    linker: Arc<Linker<Context>>,
    ticker: Arc<Ticker>,
    cache: Option<Cache>,
}

impl Sandbox {
    /// Compiled code is kept in `cache_dir`, and run from there: only this user may write to it.
    pub fn new(cache_dir: Option<PathBuf>) -> anyhow::Result<Self> {
        let engine = Engine::new(Config::new().epoch_interruption(true).wasm_memory64(false).wasm_gc(false))?;
        let linker = Arc::new(imports::linker(&engine)?);
        Ok(Self { linker, ticker: Arc::new(Ticker::start(engine)?), cache: cache_dir.map(Cache::new) })
    }

    /// Blocks while it compiles. `name` is what the faults of its tasks call the plugin.
    pub fn load(&self, name: &str, bytes: &[u8]) -> Result<Plugin, LoadError> {
        Plugin::new(name, self.link(&self.compile(bytes)?)?).map_err(LoadError::Catalog)
    }

    fn compile(&self, bytes: &[u8]) -> Result<Component, LoadError> {
        match bytes {
            _ if bytes.len() > MAX_COMPONENT_BYTES => return Err(LoadError::TooLarge),
            [0, b'a', b's', b'm', 1, 0, 0, 0, ..] => return Err(LoadError::CoreModule),
            [0, b'a', b's', b'm', ..] => {}
            _ => return Err(LoadError::NotWasm),
        }
        let engine = self.linker.engine();
        let compiled = match &self.cache {
            Some(cache) => cache.get_or_compile(engine, bytes),
            None => Component::from_binary(engine, bytes),
        };
        compiled.map_err(|error| LoadError::Invalid(explain(&error)))
    }

    fn link(&self, component: &Component) -> Result<Code, LoadError> {
        if component.get_export_index(None, wit::interface("catalog").as_str()).is_none() {
            let ty = component.component_type();
            let names: Vec<_> = ty.exports(self.linker.engine()).take(8).map(|(name, _)| format!("`{name}`")).collect();
            let exports = if names.is_empty() { "nothing".to_owned() } else { names.join(", ") };
            return Err(LoadError::WrongInterface {
                exports: shorten(format!("it exports {exports}"), MAX_MESSAGE_BYTES),
            });
        }
        let linked = self.linker.instantiate_pre(component).map_err(|error| LoadError::Imports(explain(&error)))?;
        Ok(Code { linked, ticker: self.ticker.clone() })
    }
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
        let linked = sandbox.linker.instantiate_pre(&sandbox.compile(bytes).unwrap()).unwrap();
        Code { linked, ticker: sandbox.ticker }
    }

    fn refusal(bytes: &[u8]) -> LoadError {
        Sandbox::new(None).unwrap().load("mine", bytes).err().unwrap()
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
}
