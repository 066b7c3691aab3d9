//! The dashboard is embedded by a macro, which cannot tell cargo when a file is added to it.

fn main() {
    println!("cargo::rerun-if-changed=dashboard");
}
