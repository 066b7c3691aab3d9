//! The generated bindings, under short names.

#[allow(unsafe_code, missing_docs, clippy::all, clippy::restriction, reason = "generated code")]
pub mod bindings {
    wit_bindgen::generate!({ path: "wit", world: "plugin", pub_export_macro: true });
}

#[cfg(not(test))]
pub use bindings::arashi::plugin::{host, state};
pub use bindings::{
    arashi::plugin::types,
    exports::arashi::plugin::{aggregator, bolt, catalog, sink, spout},
};

#[cfg(test)]
pub use crate::tests::fake::{host, state};
