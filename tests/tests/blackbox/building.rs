//! `arashi build`. The crates here have no dependencies from outside, so each compiles at once.

use std::fs;

use arashi_tests::{Ended, Invocation, Scratch};

const MANIFEST: &str = "[package]\nname = \"marked\"\nedition = \"2024\"\n[workspace]\n";
const AS_PLUGIN: &str = "[lib]\ncrate-type = [\"cdylib\"]\n";

/// Writes a crate whose component contains the text that `mark` evaluates to.
fn write_crate(scratch: &Scratch, folder: &str, mark: &str) {
    scratch.write(&format!("{folder}/Cargo.toml"), format!("{MANIFEST}{AS_PLUGIN}"));
    let source = format!("#[unsafe(no_mangle)]\npub extern \"C\" fn mark() -> *const u8 {{ {mark}.as_ptr() }}\n");
    scratch.write(&format!("{folder}/src/lib.rs"), source);
}

fn build(scratch: &Scratch, folder: &str) -> Invocation {
    scratch.arashi(["build", folder])
}

#[track_caller]
fn assert_built_with(ended: Ended, mark: &str) -> Ended {
    let ended = ended.succeeds();
    let component = fs::read(ended.stdout.trim_end()).unwrap();
    assert!(component.starts_with(b"\0asm\x0d"), "it is no component{ended}");
    assert!(String::from_utf8_lossy(&component).contains(mark), "it lacks {mark:?}{ended}");
    ended
}

#[test]
fn cargo_starts_only_when_the_plugin_or_a_path_dependency_has_changed() {
    let scratch = Scratch::new();
    write_crate(&scratch, "my plugin", "helper::MARK");
    scratch.append("my plugin/Cargo.toml", "[dependencies]\nhelper = { path = \"../helper\" }\n");
    scratch.write("helper/Cargo.toml", MANIFEST.replace("marked", "helper"));
    for mark in ["first mark", "second mark"] {
        scratch.write("helper/src/lib.rs", format!("pub const MARK: &str = {mark:?};"));
        assert_built_with(build(&scratch, "my plugin").output(), mark);
        assert_built_with(build(&scratch, "my plugin").env("PATH", "").output(), mark);
    }
}

#[test]
fn plugins_of_one_name_are_kept_apart_and_each_is_built_once_by_many_processes() {
    let scratch = Scratch::new();
    let folders = ["north", "south"];
    for folder in folders {
        write_crate(&scratch, folder, &format!("\"made in the {folder}\""));
    }
    let running: Vec<_> =
        folders.repeat(4).into_iter().map(|folder| (folder, build(&scratch, folder).spawn())).collect();
    let ended =
        running.into_iter().map(|(folder, it)| assert_built_with(it.finish(), &format!("made in the {folder}")));
    assert_eq!(ended.filter(|ended| ended.stderr.contains("building the plugin")).count(), folders.len());
}

#[test]
fn an_older_file_that_is_moved_into_place_counts_as_a_change() {
    let scratch = Scratch::new();
    write_crate(&scratch, "backup", "\"older mark\"");
    write_crate(&scratch, "plugin", "\"newer mark\"");
    assert_built_with(build(&scratch, "plugin").output(), "newer mark");
    fs::rename(scratch.path("backup/src/lib.rs"), scratch.path("plugin/src/lib.rs")).unwrap();
    assert_built_with(build(&scratch, "plugin").output(), "older mark");
}

#[test]
fn it_has_simd_and_its_own_flags_and_none_of_the_callers() {
    let scratch = Scratch::new();
    write_crate(&scratch, "plugin", r#"(if cfg!(all(target_feature = "simd128", own)) { "has both" } else { "" })"#);
    scratch.write("plugin/.cargo/config.toml", "[target.wasm32-unknown-unknown]\nrustflags = [\"--cfg=own\"]\n");
    let variables =
        ["RUSTFLAGS", "CARGO_ENCODED_RUSTFLAGS", "RUSTC", "RUSTC_WRAPPER", "CARGO_PROFILE_RELEASE_OPT_LEVEL"];
    let invocation = variables.iter().fold(build(&scratch, "plugin"), |it, variable| it.env(variable, "--nonsense"));
    assert_built_with(invocation.env("CARGO_TARGET_DIR", "target").output(), "has both");
    assert!(!scratch.path("plugin/target").exists());
}

#[test]
fn a_folder_that_makes_no_plugin_is_told_why() {
    let scratch = Scratch::new();
    let refused = |folder, texts: &[&str]| build(&scratch, folder).output().exits(1).says(texts);
    scratch.write("plugin/notes.txt", "");
    refused("plugin", &["plugin has no Cargo.toml"]);

    write_crate(&scratch, "plugin", "missing");
    refused("plugin", &["src/lib.rs:2", "cannot find value `missing`", "cannot build the plugin in"]);

    scratch.write("plugin/Cargo.toml", MANIFEST);
    refused("plugin", &["plugin/Cargo.toml", "crate-type = [\"cdylib\"]"]);

    scratch.write("plugin/Cargo.toml", MANIFEST.replace("[workspace]\n", AS_PLUGIN));
    scratch.write("Cargo.toml", "[workspace]\nresolver = \"3\"\nmembers = [\"plugin\"]\n");
    refused(".", &["is a workspace", "marked"]);
}

#[test]
fn with_no_toolchain_it_says_what_to_install() {
    let scratch = Scratch::new();
    write_crate(&scratch, "plugin", "\"\"");
    let ended = build(&scratch, "plugin").env("PATH", "").env("ARASHI_CACHE_DIR", "cache").output();
    ended.exits(1).says(&["rustup target add wasm32-unknown-unknown", "micromamba: not installed"]);
}
