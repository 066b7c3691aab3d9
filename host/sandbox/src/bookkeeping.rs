//! What an instance costs beside its memories and tables.
//!
//! Wasmtime keeps a record for each function, global and import of each core instance, and tells no
//! limiter. A small component can ask for gigabytes of them, so they are estimated from its sections.

use std::collections::HashSet;

use wasmparser::{
    ComponentAlias, ComponentExternalKind, ComponentInstance, ComponentOuterAliasKind, ComponentTypeRef, Instance,
    Parser, Payload, Result,
};

use crate::memory::MAX_CORE_INSTANCES;

const RECORD_BYTES: usize = 32;
const MODULE_BYTES: usize = 1024;

/// `wasm` is a valid component.
pub fn bytes_per_instance(wasm: &[u8]) -> Result<usize> {
    let (mut bytes, mut reuse) = (0, Reuse::default());
    for payload in Parser::new(0).parse_all(wasm) {
        let payload = payload?;
        bytes += cost(&payload);
        reuse.note(payload)?;
    }
    Ok(if reuse.is_possible { bytes.saturating_mul(MAX_CORE_INSTANCES) } else { bytes })
}

fn cost(payload: &Payload) -> usize {
    let records = match payload {
        Payload::ModuleSection { .. } => return MODULE_BYTES,
        // One entry may hold many items, each of which takes a byte or more.
        Payload::ElementSection(section) => section.range().count() / 2,
        Payload::ImportSection(section) => section.range().count() / 2,
        Payload::FunctionSection(section) => section.count() as usize,
        Payload::GlobalSection(section) => section.count() as usize,
        Payload::TagSection(section) => section.count() as usize,
        Payload::DataSection(section) => section.count() as usize,
        Payload::ComponentCanonicalSection(section) => 2 * section.count() as usize,
        _ => 0,
    };
    records * RECORD_BYTES
}

/// Whether a module might be instantiated more than once, which the usual tools never arrange.
#[derive(Default)]
struct Reuse {
    is_possible: bool,
    /// For each enclosing component, what it has instantiated.
    scopes: Vec<HashSet<Definition>>,
}

#[derive(PartialEq, Eq, Hash)]
enum Definition {
    Module(u32),
    Component(u32),
}

impl Reuse {
    fn note(&mut self, payload: Payload) -> Result<()> {
        let is_code = |kind| matches!(kind, ComponentExternalKind::Module | ComponentExternalKind::Component);
        match payload {
            Payload::Version { .. } => self.scopes.push(HashSet::new()),
            Payload::End(_) => drop(self.scopes.pop()),
            Payload::InstanceSection(section) => {
                for instance in section {
                    if let Instance::Instantiate { module_index, .. } = instance? {
                        self.instantiate(Definition::Module(module_index));
                    }
                }
            }
            Payload::ComponentInstanceSection(section) => {
                for instance in section {
                    if let ComponentInstance::Instantiate { component_index, .. } = instance? {
                        self.instantiate(Definition::Component(component_index));
                    }
                }
            }
            // Each of these can give code a second index.
            Payload::ComponentImportSection(section) => {
                for import in section {
                    self.is_possible |=
                        matches!(import?.ty, ComponentTypeRef::Module(_) | ComponentTypeRef::Component(_));
                }
            }
            Payload::ComponentExportSection(section) => {
                for export in section {
                    self.is_possible |= is_code(export?.kind);
                }
            }
            Payload::ComponentAliasSection(section) => {
                for alias in section {
                    self.is_possible |= match alias? {
                        ComponentAlias::InstanceExport { kind, .. } => is_code(kind),
                        ComponentAlias::Outer { kind, .. } => {
                            matches!(kind, ComponentOuterAliasKind::CoreModule | ComponentOuterAliasKind::Component)
                        }
                        ComponentAlias::CoreInstanceExport { .. } => false,
                    };
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn instantiate(&mut self, definition: Definition) {
        self.is_possible |= !self.scopes.last_mut().is_some_and(|scope| scope.insert(definition));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sandbox::tests::EMPTY_COMPONENT;

    #[test]
    fn a_module_that_is_used_twice_counts_for_as_many_as_are_allowed() {
        let two_globals = b"\0asm\x01\0\0\0\x06\x0b\x02\x7f\0\x41\0\x0b\x7f\0\x41\0\x0b";
        let instantiated = |times| {
            let module = [EMPTY_COMPONENT, &[1, two_globals.len() as u8], two_globals].concat();
            bytes_per_instance(&[module, [2, 4, 1, 0, 0, 0].repeat(times)].concat()).unwrap()
        };
        assert_eq!(instantiated(1), MODULE_BYTES + 2 * RECORD_BYTES);
        assert_eq!(instantiated(2), instantiated(1) * MAX_CORE_INSTANCES);
    }
}
