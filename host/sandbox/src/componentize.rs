//! Wraps what a compiler wrote as a component.

use anyhow::Context;
use wit_component::ComponentEncoder;

/// The module must carry its WIT world in custom sections, as the SDK and wit-bindgen leave it.
pub fn componentize(core_module: &[u8]) -> anyhow::Result<Vec<u8>> {
    let encode = || ComponentEncoder::default().validate(true).module(core_module)?.encode();
    encode().context("the module cannot become a component; it may import only what its WIT world declares")
}
