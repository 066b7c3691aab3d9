//! From `new` to `deploy` in each language. `tests/install` runs these on installed binaries, with the checkout hidden.

use arashi_tests::*;

use crate::edit;

const FOLDER: &str = "outer/My Plugin";
const WORDS: [&str; 7] = ["the", "wind", "and", "the", "rain", "the", "calm"];

/// `lower` is how `source` makes a line lower case.
fn goes_from_new_to_deploy(language: &str, source: &str, lower: &str, upper: &str) -> Server {
    let server = Server::start();
    let (dir, source) = (server.dir(), &format!("{FOLDER}/{source}"));
    dir.write("outer/Cargo.toml", "[workspace]\nresolver = \"3\"\n");
    dir.arashi(["new", FOLDER, "--lang", language]).output().succeeds();
    let arashi = |args: &[&str]| server.arashi(args).in_shell(&format!("cd '{FOLDER}' && exec \"$@\""));

    arashi(&["test"]).output().succeeds().says(&["building the plugin"]);
    let ran = arashi(&["run", "topology.yaml"]).output().succeeds();
    assert_eq!(ran.rows().texts("word"), WORDS);
    assert_eq!(ran.rows().ints("count"), [1, 1, 1, 2, 1, 3, 1]);
    assert!(!ran.stderr.contains("building"), "nothing had changed{ran}");
    let counted = arashi(&["run", "from-file.yaml"]).output().succeeds().rows().pairs("word", "count");
    let sample = dir.read(&format!("{FOLDER}/sample.txt")).to_lowercase();
    assert_eq!(Counts::from_iter(counted), count_words(&sample));
    assert!(arashi(&["inspect"]).output().succeeds().stdout.contains("total: int"));

    arashi(&["deploy", "topology.yaml"]).output().succeeds();
    server.wait_for_answer("my-plugin", "The snow", r#"[["the",3],["snow",null]]"#);

    let run = arashi(&["run", "topology.yaml", "--watch"]).spawn();
    run.wait_for_log("waiting for a change");
    edit(dir, source, lower, &format!("{upper}(("));
    run.wait_for_log("waiting for a fix");
    let file = source.rsplit('/').next().unwrap();
    assert!(run.stderr().contains(file), "the failure does not name {file}:\n{}", run.stderr());
    edit(dir, source, &format!("{upper}(("), upper);
    assert_eq!(run.wait_for_rows(14).texts("word")[7..], WORDS.map(str::to_uppercase));
    run.stop(Signal::INT).succeeds();

    arashi(&["test"]).output().exits(1);
    edit(dir, source, upper, lower);
    server
}

#[test]
#[ignore = "needs crates from the registry, and a minute to compile them"]
fn rust() {
    let server = goes_from_new_to_deploy("rust", "src/lib.rs", "to_lowercase()", "to_uppercase()");
    let cargo = server.arashi([""; 0]).env("CARGO_TARGET_DIR", env!("CARGO_TARGET_TMPDIR"));
    let tested = cargo.in_shell(&format!("cd '{FOLDER}' && cargo test")).output().succeeds();
    assert!(tested.stdout.contains("2 passed"), "{tested}");
}

#[test]
#[ignore = "needs Python"]
fn python() {
    goes_from_new_to_deploy("python", "plugin.py", ".lower()", ".upper()");
}

#[test]
#[ignore = "needs Node"]
fn js() {
    goes_from_new_to_deploy("js", "src/index.js", "toLowerCase()", "toUpperCase()");
}
