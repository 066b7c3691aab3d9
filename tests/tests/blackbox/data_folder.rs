//! A data folder that cannot be trusted is refused with its cause, and never taken for an empty one.

use std::{fs, os::unix::fs::FileExt, path::Path};

use arashi_tests::*;

const COUNT: &str = r#"
name: count
plugins: { words: "${plugins}/words" }
spouts:
  lines: { use: stdin }
bolts:
  count: { use: words/count, inputs: [{ from: lines, fields: [line] }] }
  out: { use: stdout, inputs: [{ from: count }] }
"#;

/// A folder in which `word` has been counted once.
fn used_folder() -> (Scratch, Invocation) {
    let dir = Scratch::new();
    let command = dir.run(COUNT).durable();
    assert_eq!(command.feed("word\n").succeeds().rows().ints("count"), [1]);
    (dir, command)
}

/// Twice, in case the first refusal has left something that passes for a new folder.
#[track_caller]
fn assert_refused(command: &Invocation, cause: &str) {
    for _ in 0..2 {
        assert_eq!(command.feed("word\n").exits(1).says(&["data", cause]).stdout, "");
    }
}

#[test]
fn a_newer_format_is_refused_and_left_as_it_is() {
    let (dir, command) = used_folder();
    let format = dir.read("data/format");
    assert_eq!(format.trim_end(), "arashi data folder, format 1");
    dir.write("data/format", format.replace('1', "2"));
    assert_refused(&command, "has format 2, which is newer than format 1");
    dir.write("data/format", format);
    assert_eq!(command.feed("word\n").succeeds().rows().ints("count"), [2]);
}

#[test]
fn a_folder_in_use_is_refused_until_its_user_is_gone() {
    let (_dir, command) = used_folder();
    let first = command.spawn();
    first.send("word\n");
    first.wait_for_rows(1);
    assert_refused(&command, "is in use by another process");
    first.send("word\n");
    assert_eq!(first.wait_for_rows(2).ints("count"), [2, 3]);
    first.kill();
    assert_eq!(command.feed("word\n").succeeds().rows().ints("count").last(), Some(&4));
}

#[test]
fn a_folder_of_other_files_is_refused_and_left_as_it_is() {
    let dir = Scratch::new();
    dir.write("data/notes.txt", "mine");
    assert_refused(&dir.run(COUNT).durable(), "not an arashi data folder");
    assert_eq!((fs::read_dir(dir.path("data")).unwrap().count(), dir.read("data/notes.txt")), (1, "mine".into()));
}

#[test]
fn each_kind_of_damage_is_refused() {
    let remove: fn(&Path) = |path| fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)).unwrap();
    let empty: fn(&Path) = |path| fs::write(path, "").unwrap();
    let scribble: fn(&Path) = |path| {
        fs::File::options().write(true).open(path).unwrap().write_all_at(b"scribble", 0).unwrap();
    };
    for (path, damage) in [
        ("format", scribble),
        ("format", empty),
        ("tenants/default/heads/count", scribble),
        ("tenants/default/heads/count", remove),
        ("tenants/default/state", remove),
        ("tenants/default/state/count", remove),
        ("tenants/default/state/count/keyspaces", remove),
        ("tenants/default/state/count/0.jnl", scribble),
        ("tenants/default/state/count/0.jnl", empty),
        ("tenants/default/state/count/0.jnl", remove),
    ] {
        println!("damaging {path}");
        let (dir, command) = used_folder();
        damage(&dir.path("data").join(path));
        assert_refused(&command, "is damaged");
    }
}

#[test]
fn a_folder_can_be_moved() {
    let (dir, _) = used_folder();
    fs::rename(dir.path("data"), dir.path("moved 嵐")).unwrap();
    let ended = dir.run(COUNT).args(["--data-dir", "moved 嵐"]).feed("word\n").succeeds();
    assert_eq!(ended.rows().ints("count"), [2]);
}

#[test]
fn topologies_in_one_folder_share_no_state() {
    let (dir, _) = used_folder();
    for (name, count) in [("other", 1), ("count", 2), ("other", 2)] {
        let yaml = COUNT.replace("name: count", &format!("name: {name}"));
        assert_eq!(dir.run(&yaml).durable().feed("word\n").succeeds().rows().ints("count"), [count], "{name}");
    }
}
