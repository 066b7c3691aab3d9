use arashi_sandbox::componentize;
use wasm_encoder::{EntityType, ImportSection, Module, TypeSection, ValType};

fn importing_from(module: &str) -> Vec<u8> {
    let (mut types, mut imports, mut core) = (TypeSection::new(), ImportSection::new(), Module::new());
    types.ty().function([ValType::I32], [ValType::F64]);
    imports.import(module, "get_time", EntityType::Function(0));
    core.section(&types).section(&imports);
    core.finish()
}

#[test]
fn only_imports_from_javascript_may_go_unmet() {
    componentize(&importing_from("__wbindgen_placeholder__")).unwrap();
    let error = componentize(&importing_from("env")).unwrap_err();
    assert!(format!("{error:#}").contains("env::get_time"), "{error:#}");
}
