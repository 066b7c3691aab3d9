//! Wraps what a compiler wrote as a component.

use std::collections::BTreeMap;

use anyhow::{Context, bail};
use wasm_encoder::{CodeSection, ExportKind, ExportSection, Function, FunctionSection, Module, TypeSection, ValType};
use wasmparser::{FuncType, Parser, Payload, TypeRef};
use wit_component::ComponentEncoder;

/// How wasm-bindgen's modules of imports begin.
const FROM_JAVASCRIPT: &str = "__wbindgen_";

/// The module must carry its WIT world in custom sections, as the SDK and wit-bindgen leave it.
///
/// Crates such as chrono take this target for a browser, and import from JavaScript even if they never call it.
/// Those imports become traps, so that the rest of the crate works.
pub fn componentize(core_module: &[u8]) -> anyhow::Result<Vec<u8>> {
    let encode = || {
        let mut encoder = ComponentEncoder::default();
        encoder.validate(true).module(core_module)?;
        for (name, functions) in javascript_imports(core_module)? {
            encoder.adapter(name, &traps(&functions)?)?;
        }
        encoder.encode()
    };
    encode().context("the module cannot become a component; it may import only what its WIT world declares")
}

type Functions<'a> = BTreeMap<&'a str, FuncType>;

/// By the name of their module.
fn javascript_imports(core_module: &[u8]) -> anyhow::Result<BTreeMap<&str, Functions<'_>>> {
    let (mut types, mut modules) = (Vec::new(), BTreeMap::<_, Functions>::new());
    for payload in Parser::new(0).parse_all(core_module) {
        match payload? {
            Payload::TypeSection(section) => types = section.into_iter_err_on_gc_types().collect::<Result<_, _>>()?,
            Payload::ImportSection(section) => {
                for import in section.into_imports() {
                    let import = import?;
                    if let (TypeRef::Func(index), true) = (import.ty, import.module.starts_with(FROM_JAVASCRIPT)) {
                        let ty: &FuncType = types.get(index as usize).context("an import has no type")?;
                        modules.entry(import.module).or_default().insert(import.name, ty.clone());
                    }
                }
            }
            _ => {}
        }
    }
    Ok(modules)
}

/// A module whose every function traps.
fn traps(wanted: &Functions) -> anyhow::Result<Vec<u8>> {
    let (mut types, mut functions) = (TypeSection::new(), FunctionSection::new());
    let (mut exports, mut code) = (ExportSection::new(), CodeSection::new());
    let mut trap = Function::new([]);
    trap.instructions().unreachable().end();
    for (index, (name, ty)) in (0..).zip(wanted) {
        types.ty().function(numbers(ty.params())?, numbers(ty.results())?);
        functions.function(index);
        exports.export(name, ExportKind::Func, index);
        code.function(&trap);
    }
    let mut module = Module::new();
    module.section(&types).section(&functions).section(&exports).section(&code);
    Ok(module.finish())
}

fn numbers(types: &[wasmparser::ValType]) -> anyhow::Result<Vec<ValType>> {
    let convert = |ty: &wasmparser::ValType| match ty {
        wasmparser::ValType::I32 => Ok(ValType::I32),
        wasmparser::ValType::I64 => Ok(ValType::I64),
        wasmparser::ValType::F32 => Ok(ValType::F32),
        wasmparser::ValType::F64 => Ok(ValType::F64),
        other => bail!("an import from JavaScript passes a {other}"),
    };
    types.iter().map(convert).collect()
}
