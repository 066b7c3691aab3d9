//! Components that no compiler would make, as a sound plugin with one more section or core module.

use std::fs;

use arashi_tests::*;

const COMPONENT: &[u8] = b"\0asm\x0d\0\x01\0";
const MODULE: &[u8] = b"\0asm\x01\0\0\0";

// The sections of a component.
const CUSTOM: u8 = 0;
const CORE_MODULE: u8 = 1;
const CORE_INSTANCES: u8 = 2;
const INNER_COMPONENT: u8 = 4;

// The sections of a core module.
const TYPES: u8 = 1;
const FUNCTIONS: u8 = 3;
const TABLES: u8 = 4;
const EXPORTS: u8 = 7;
const START: u8 = 8;
const CODE: u8 = 10;

const LOOP: &[u8] = &[0x03, 0x40];
const END: &[u8] = &[0x0B];
const NO_LOCALS: &[u8] = &[0];

/// The component that `tests/plugins/NAME` builds to.
pub fn fixture(client: &Client, name: &str) -> Vec<u8> {
    let built = client.arashi(["build"]).args([repository("tests/plugins").join(name)]).output().succeeds();
    fs::read(built.stdout.trim()).expect("`build` prints the component's path")
}

/// The same code under another hash, which a server must upload and compile afresh.
pub fn relabelled(plugin: &[u8], label: &str) -> Vec<u8> {
    [plugin, &section(CUSTOM, &sized(label.as_bytes()))].concat()
}

/// It never gets as far as its first call.
pub fn spinning_when_instantiated(plugin: &[u8]) -> Vec<u8> {
    let branch_back = &[0x0C, 0];
    with_module(plugin, &[NO_LOCALS, LOOP, branch_back, END, END].concat(), 1)
}

/// Each instance grows a table by `steps` times 65,536 entries, which is 512 KiB a step.
pub fn growing_a_table(plugin: &[u8], steps: usize) -> Vec<u8> {
    // ref.null func; i32.const 65536; table.grow 0; drop
    let step = [0xD0, 0x70, 0x41, 0x80, 0x80, 0x04, 0xFC, 0x0F, 0, 0x1A];
    with_module(plugin, &[NO_LOCALS, &step.repeat(steps), END].concat(), 1)
}

/// Many locals live through many nested loops, so compiling costs the product of the two, for each function.
pub fn slow_to_compile(plugin: &[u8]) -> Vec<u8> {
    const LOCALS: usize = 400;
    const LOOPS: usize = 400;
    let locals = [&[1][..], &number(LOCALS), &[0x7F]].concat();
    // local.get N; local.get N+1; i32.div_u; local.set N
    let divide = |local| [vec![0x20], number(local), vec![0x20], number(local + 1), vec![0x6E, 0x21], number(local)];
    let divisions = (0..LOCALS - 1).flat_map(divide).flatten().collect();
    // local.get 0; br_if 0; end
    let ends = [0x20, 0, 0x0D, 0, 0x0B].repeat(LOOPS);
    with_module(plugin, &[locals, LOOP.repeat(LOOPS), divisions, ends, END.to_vec()].concat(), 2000)
}

/// Components inside components.
pub fn nested(depth: usize) -> Vec<u8> {
    let level = COMPONENT.len() + section(INNER_COMPONENT, &[]).len();
    let opening = |inside: usize| [COMPONENT, &[INNER_COMPONENT], &number(inside * level + COMPONENT.len())].concat();
    (0..depth).rev().flat_map(opening).chain(COMPONENT.iter().copied()).collect()
}

/// Adds an instance of a module that has an empty table, exports `copies` of a function, and starts with the first.
fn with_module(plugin: &[u8], function: &[u8], copies: usize) -> Vec<u8> {
    let export = |index: usize| [sized(index.to_string().as_bytes()), vec![0], number(index)].concat();
    let module = [
        MODULE.to_vec(),
        section(TYPES, &[1, 0x60, 0, 0]),
        section(FUNCTIONS, &[number(copies), vec![0; copies]].concat()),
        section(TABLES, &[1, 0x70, 0, 0]),
        section(EXPORTS, &[number(copies), (0..copies).flat_map(export).collect()].concat()),
        section(START, &[0]),
        section(CODE, &[number(copies), sized(function).repeat(copies)].concat()),
    ];
    let instance = [&[1, 0][..], &number(core_modules(plugin)), &[0]].concat();
    [plugin, &section(CORE_MODULE, &module.concat()), &section(CORE_INSTANCES, &instance)].concat()
}

fn core_modules(component: &[u8]) -> usize {
    let (mut rest, mut modules) = (&component[COMPONENT.len()..], 0);
    while let [id, after @ ..] = rest {
        let digits = after.iter().position(|byte| *byte < 0x80).expect("a section has a size") + 1;
        let size = after[..digits].iter().rfold(0, |size, byte| size << 7 | usize::from(byte & 0x7F));
        modules += usize::from(*id == CORE_MODULE);
        rest = &after[digits + size..];
    }
    modules
}

fn section(id: u8, content: &[u8]) -> Vec<u8> {
    [vec![id], sized(content)].concat()
}

fn sized(content: &[u8]) -> Vec<u8> {
    [&number(content.len()), content].concat()
}

/// LEB128, always in five bytes.
fn number(value: usize) -> Vec<u8> {
    (0..5).map(|digit| (value >> (7 * digit)) as u8 & 0x7F | if digit < 4 { 0x80 } else { 0 }).collect()
}
