//! `deploy`, and the commands that show or change a topology's status.

use arashi_tests::*;

use super::{COUNT, NUMBERS, assert_has, counted, shown, typed};

#[test]
fn a_plugin_is_uploaded_only_when_the_server_lacks_it() {
    let server = Server::start();
    let first = server.deploy(NUMBERS).args(["--inactive"]).output().succeeds().says(&["uploading the plugin probes"]);
    assert_eq!(first.stdout, "numbers is inactive at revision 1 (at-least-once)\n");
    let second = server.deploy(&NUMBERS.replace("name: numbers", "name: again")).args(["--json"]).output().succeeds();
    assert_eq!((&second.json()["name"], second.stderr.as_str()), (&json!("again"), ""));
    let uploads = shown(&server, "audit").into_iter().filter(|entry| entry.contains("PUT /v1/components/"));
    assert_eq!(uploads.count(), 1);
}

#[test]
fn problems_are_shown_as_validate_shows_them() {
    let server = Server::start();
    let misspelt = NUMBERS.replace("from: numbers", "from: number").replace("guarantee", "guarantie");
    let with_plugin = |path| NUMBERS.replace("${fixtures}/probes", path).into_bytes();
    server.write("no-source/notes.txt", "");
    for text in [
        format!("\u{feff}{}", misspelt.replace('\n', "\r\n")).into_bytes(),
        b"name: [".to_vec(),
        b"name: caf\xe9".to_vec(),
        vec![b'#'; 2 << 20],
        with_plugin("missing.wasm"),
        with_plugin("no-source"),
    ] {
        let file = server.write("topology.yaml", text);
        for flags in [&[][..], &["--json"]] {
            let expected = server.dir().on_file("validate", &file).args(flags).output().exits(2);
            let deployed = server.deploy_file(&file).args(flags).args(["--log", "warn"]).output().exits(2);
            assert_eq!(deployed.stdout, expected.stdout);
            assert!(
                expected.stderr.ends_with(&deployed.stderr) && deployed.stderr.is_empty() != flags.is_empty(),
                "{deployed}{expected}"
            );
        }
    }
    assert_eq!(server.json(["list"]), json!({ "topologies": [] }));
}

#[test]
fn a_plugin_that_the_server_refuses_is_shown_at_its_line() {
    let server = Server::start();
    server.write("junk.wasm", "junk");
    let yaml = NUMBERS.replace("${fixtures}/probes", "junk.wasm").replace("listens: true", "key: '${secret:key}'");
    server.deploy(&yaml).output().exits(2).says(&["topology.yaml:3:", "has 1 problem"]);
}

#[test]
fn a_topology_is_listed_stopped_started_and_killed() {
    let server = Server::start();
    server.deploy(NUMBERS).output().succeeds();
    let list = ["topology status revision tasks guarantee", "numbers active 1 2 at-least-once"];
    assert_eq!(shown(&server, "list"), list);
    let status = shown(&server, "status numbers");
    for start in ["numbers is active at revision 1", "component tasks executed emitted", "out 1 ", "1 (current) 2"] {
        assert_has(&status, start);
    }
    assert_eq!(server.json(["status", "numbers"])["components"][1]["name"], "out");

    assert_eq!(shown(&server, "deactivate numbers --grace 1m"), ["numbers is inactive at revision 1"]);
    assert_eq!(shown(&server, "activate numbers"), ["numbers is active at revision 1"]);
    assert_has(&shown(&server, "kill numbers"), "numbers is killed, and its state is kept");
    assert_eq!(shown(&server, "kill numbers --delete-state"), ["numbers is deleted, with its state"]);
    typed(&server, "status numbers").exits(1).says(&["numbers"]);
}

#[test]
fn list_and_status_say_why_a_topology_halted() {
    let server = Server::start();
    server.deploy(&NUMBERS.replace("listens: true", "panic-at: 3")).output().succeeds();
    server.wait_until_it_is("numbers", "halted");
    for command in ["list", "status numbers"] {
        let lines = shown(&server, command);
        assert!(lines.iter().any(|line| line.contains("halted") && line.contains("cannot give 3")), "{lines:#?}");
    }
}

#[test]
fn state_follows_a_rename_a_rollback_and_a_rebalance() {
    let server = Server::start();
    let acme = counted(&server);
    let renamed = || acme.deploy(COUNT).set("state", "sums");
    renamed().output().exits(2).says(&["totals", "--rename", "--drop"]);
    let dry_run = renamed().args(["--rename", "totals=sums", "--dry-run"]).output().succeeds().stdout;
    assert!(dry_run.contains("rename totals to sums") && dry_run.contains("would go to revision 2"), "{dry_run}");
    assert_eq!(acme.status("counts")["revision"], 1);

    renamed().args(["--rename", "totals=sums"]).output().succeeds();
    assert_eq!(shown(&acme, "query count be"), ["[[2]]"]);
    assert_eq!(acme.json(["rollback", "counts", "--to", "1", "--rename", "sums=totals"])["previous_revision"], 2);
    assert_has(&shown(&acme, "rebalance counts counting=5"), "~ parallelism counting");
    assert_eq!(shown(&acme, "query count be --rows objects"), [r#"[{"count":2}]"#]);
    let revisions = shown(&acme, "revisions counts");
    assert!(revisions.iter().any(|line| line.contains("(current)") && line.ends_with("counting=5")), "{revisions:#?}");

    renamed().args(["--drop", "totals"]).output().succeeds();
    assert_eq!(shown(&acme, "query count be"), ["[[null]]"]);
}

#[test]
fn bad_usage_exits_with_2_and_a_refusal_with_1() {
    let server = Server::start();
    for (command, code, said) in [
        ("deploy missing.yaml", 2, "cannot read missing.yaml"),
        ("rebalance a count", 2, "count=8"),
        ("rebalance a count=many", 2, "count=8"),
        ("rebalance a count=1 count=2", 2, "`count` is given twice"),
        ("kill a --grace 5", 2, "unit"),
        ("dead-letters purge a", 2, "NUMBER"),
        ("dead-letters replay a 1 --all", 2, "--all"),
        ("restore missing.tar", 2, "cannot read missing.tar"),
        ("restore .", 2, "folder"),
        ("backup .", 2, "not a plain file"),
        ("backup missing/a.tar", 1, "cannot write missing/a.tar"),
        ("rollback ghost", 1, "ghost"),
        ("query ghost", 1, "ghost"),
        ("list --tenant ghost", 1, "ghost"),
    ] {
        assert_eq!(typed(&server, command).exits(code).says(&[said]).stdout, "");
    }
    typed(&server.with_role("read"), "kill a").exits(1).says(&["deploy"]);
}
