//! The generated bindings, under short names.

#[allow(unsafe_code, missing_docs, clippy::all, clippy::restriction, reason = "generated code")]
pub mod bindings {
    wit_bindgen::generate!({ path: "wit", world: "plugin", pub_export_macro: true });
}

#[cfg(target_arch = "wasm32")]
pub use bindings::arashi::plugin::{host, http, metrics, state};
pub use bindings::{
    arashi::plugin::types,
    exports::arashi::plugin::{aggregator, bolt, catalog, sink, spout},
};

#[cfg(not(any(target_arch = "wasm32", test)))]
pub use crate::testing::imports::state;
#[cfg(not(target_arch = "wasm32"))]
pub use crate::testing::imports::{host, http, metrics};
#[cfg(test)]
pub use crate::tests::fake::state;
