//! Paths, links and pipes, against a tenant's granted folders.

use std::{fs, os::unix::fs::symlink};

use arashi_tests::Server;

use super::copy;

#[test]
fn no_spelling_or_link_leads_out_of_a_grant() {
    let server = Server::start();
    let tenant = server.tenant("a", &[]);
    let private = server.dir().write("ab/private.txt", "private\n");
    tenant.write("in.txt", "mine\n");
    symlink(&private, tenant.path("file-link")).unwrap();
    symlink("../ab", tenant.path("folder-link")).unwrap();
    symlink("../server", tenant.path("server-link")).unwrap();
    symlink("../ab/new.txt", tenant.path("broken-link")).unwrap();

    for path in [private.to_str().unwrap(), "../ab/private.txt", "none/../../ab/private.txt", "../server/admin.token"] {
        copy(&tenant, path, "out.txt").output().exits(2).says(&["arashi tenant update a --allow-read /"]);
        copy(&tenant, "in.txt", path).output().exits(2).says(&["arashi tenant update a --allow-write /"]);
    }
    for path in ["file-link", "folder-link/private.txt", "folder-link/new/new.txt", "server-link/admin.token"] {
        copy(&tenant, path, "out.txt").output().exits(2).says(&["symbolic link"]);
        copy(&tenant, "in.txt", path).output().exits(2).says(&["symbolic link"]);
    }
    assert!(copy(&tenant, "in.txt", "broken-link").output().stderr.contains("regular file"));

    assert_eq!(fs::read_dir(server.dir().path("ab")).unwrap().count(), 1);
    assert_eq!(server.dir().read("ab/private.txt"), "private\n");
}

#[test]
fn links_within_the_grants_work_and_reading_is_not_writing() {
    let server = Server::start();
    let shared = server.dir().write("shared/in.txt", "ours\n");
    let tenant = server.tenant("a", &["--allow-read", shared.parent().unwrap().to_str().unwrap()]);
    symlink(&shared, tenant.path("link")).unwrap();
    copy(&tenant, "link", "../shared/out.txt").output().exits(2).says(&["may not write"]);
    copy(&tenant, "link", "new/folder/out.txt").output().succeeds();
    tenant.wait_until_it_is("copy", "finished");
    assert_eq!(tenant.rows("new/folder/out.txt").texts("line"), ["ours"]);
}

#[test]
fn a_link_put_in_after_the_deploy_is_refused_at_the_start() {
    let server = Server::start();
    let tenant = server.tenant("a", &[]);
    server.dir().write("b/in.txt", "private\n");
    tenant.write("in/in.txt", "mine\n");
    copy(&tenant, "in/in.txt", "out.txt").args(["--inactive"]).output().succeeds();
    fs::remove_dir_all(tenant.path("in")).unwrap();
    symlink("../b", tenant.path("in")).unwrap();
    let refused = tenant.arashi(["activate", "copy"]).output();
    assert!(refused.stderr.contains("symbolic link"), "{refused}");
    assert!(!tenant.path("out.txt").exists());
}

#[test]
fn a_tenant_waits_on_no_pipe_and_its_stdout_is_its_log() {
    let server = Server::start();
    let tenant = server.tenant("a", &[]);
    let _pipe = server.dir().pipe("a/pipe");
    tenant.write("in.txt", "for the log\n");
    for (from, to) in [("pipe", "out.txt"), ("in.txt", "pipe"), (".", "out.txt")] {
        let refused = copy(&tenant, from, to).output();
        assert!(refused.stderr.contains("must be a regular file"), "{refused}");
    }
    let echo = |spout| {
        format!("name: echo\nspouts: {{ in: {spout} }}\nbolts: {{ out: {{ use: stdout, inputs: {{ from: in }} }} }}")
    };
    tenant.deploy(&echo("{ use: stdin }")).output().exits(2).says(&["no standard input"]);
    tenant.deploy(&echo("{ use: file, config: { path: in.txt } }")).output().succeeds();
    tenant.wait_until_it_is("echo", "finished");
    assert!(tenant.ok(["logs", "echo"]).contains(r#"{"line":"for the log"}"#));
    assert!(!server.process().stdout().contains("for the log"));
}
