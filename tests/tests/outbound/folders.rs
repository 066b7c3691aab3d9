//! Folders that are granted to a plugin that uses WASI.

use std::{fs, os::unix::fs::symlink};

use arashi_tests::{Scratch, Server, lines};
use rustix::fs::{CWD, Mode, mkfifoat};

use crate::grants::on_files;

fn reading(folder: &str) -> String {
    format!(
        r#"name: reading
plugins: {{ folders: {{ path: "${{fixtures}}/folders", folders: {{ /data: "{folder}" }} }} }}
spouts: {{ orders: {{ use: stdin }} }}
bolts:
  look: {{ use: folders/look, inputs: [{{ from: orders }}] }}
  out: {{ use: stdout, inputs: [{{ from: look }}] }}
"#
    )
}

#[test]
fn a_plugin_reads_its_folder_and_nothing_else() {
    let scratch = Scratch::new();
    fs::create_dir_all(scratch.path("tables/sub")).unwrap();
    scratch.write("tables/sub/a", "inside");
    let outside = scratch.write("outside", "outside");
    symlink("sub/a", scratch.path("tables/near")).unwrap();
    symlink("../outside", scratch.path("tables/up")).unwrap();
    symlink(&outside, scratch.path("tables/far")).unwrap();
    mkfifoat(CWD, scratch.path("tables/pipe"), Mode::RWXU).unwrap();
    let cases = [
        ("granted", "/data"),
        ("list .", "far near pipe sub up"),
        ("read sub/a", "inside"),
        ("read sub/../near", "inside"),
        ("read missing", "no-entry"),
        ("read ../outside", "not-permitted"),
        (&format!("read {}", outside.display()), "not-permitted"),
        ("read up", "not-permitted"),
        ("read far", "not-permitted"),
        ("read pipe", "not-permitted"),
        ("write sub/a", "read-only"),
        ("create new", "read-only"),
        ("remove sub/a", "not-permitted"),
        ("hoard-files sub/a", "64 quota"),
        ("hoard-listings .", "8 quota"),
        ("read sub/a", "inside"),
    ];
    let ended = scratch.run(&reading("tables")).feed(lines(cases.map(|(order, _)| order))).succeeds();
    assert_eq!(ended.rows().texts("line"), cases.map(|(_, outcome)| outcome));
    assert_eq!((scratch.read("tables/sub/a").as_str(), scratch.path("tables/new").exists()), ("inside", false));
    scratch.run(&reading("absent")).output().exits(1).says(&["`plugins.folders.folders`", "absent: No such file"]);
}

#[test]
fn on_a_server_the_folder_must_be_granted() {
    let server = Server::start();
    let (tenant, shared) = (server.tenant("acme", &[]), server.dir().path("shared"));
    fs::create_dir(&shared).unwrap();
    fs::write(shared.join("a"), "shared").unwrap();
    symlink(&shared, tenant.path("link")).unwrap();
    tenant.write("orders", "read a\n");
    for folder in ["../shared", "link", "../absent"] {
        tenant.deploy(&on_files(&reading(folder))).output().exits(2).says(&["may not read the folder", "--allow-read"]);
    }
    server.ok(["tenant", "update", "acme", "--allow-read", "shared"]);
    tenant.deploy(&on_files(&reading("../shared"))).output().succeeds();
    tenant.wait_until_it_is("reading", "finished");
    assert_eq!(tenant.rows("out").texts("line"), ["shared"]);
}
