//! `logs`, `tap`, `state`, `dead-letters`, `backup` and `restore`.

use std::{fs, os::unix::fs::PermissionsExt};

use arashi_tests::*;

use super::{NUMBERS, assert_has, counted, shown, typed};

#[test]
fn logs_and_tap_print_lines_as_they_come() {
    let server = Server::start();
    server.deploy(NUMBERS).output().succeeds();
    let following = server.arashi("logs numbers -f -n 0 --component numbers --json".split(' ')).spawn();
    assert!(following.wait_for_rows(3).texts("message").iter().all(|message| message.contains("heard: ack")));
    let lines = shown(&server, "logs numbers -n 2 --component numbers --level INFO");
    assert!(lines.len() == 2 && lines[0].contains("Z info numbers[0]: heard: ack"), "{lines:#?}");
    assert_eq!(shown(&server, "logs numbers --level error"), [""; 0]);

    let rows = shown(&server, "tap numbers numbers --stream default --rate 100 -n 2");
    assert!(rows.len() == 2 && rows[0].starts_with(r#"numbers[0] default: {"line":""#), "{rows:#?}");
    for endless in ["tap numbers numbers", "logs numbers -f"] {
        let ended = server.arashi(endless.split(' ')).in_shell(r#"set -o pipefail; "$@" | head -1"#).output();
        assert_eq!(ended.succeeds().stdout.lines().count(), 1);
    }

    server.stop(Signal::TERM).succeeds();
    following.wait().says(&["the server"]);
}

#[test]
fn state_is_listed_fetched_and_scanned() {
    let server = Server::start();
    let acme = counted(&server);
    assert_eq!(shown(&acme, "state list counts"), ["state key value version", "totals (text) int 1"]);
    assert_eq!(shown(&acme, "state get counts totals be"), ["key value", r#""be" 2"#]);
    assert_eq!(acme.json(["state", "get", "counts", "totals", "or"]), json!({ "key": ["or"], "value": 1 }));
    typed(&acme, "state get counts totals -1").exits(1);
    assert_eq!(
        sorted(shown(&acme, "state scan counts totals"))[..4],
        [r#""be" 2"#, r#""not" 1"#, r#""or" 1"#, r#""to" 2"#]
    );

    acme.append("play.txt", lines(0..2500));
    acme.ok(["activate", "counts"]);
    acme.wait_for_answer("count", "2499", "[[1]]");
    assert_eq!(shown(&acme, "state scan counts totals").len(), 1 + 4 + 2500);
    assert_eq!(typed(&acme, "state scan counts totals -n 7 --json").succeeds().rows().len(), 7);
}

#[test]
fn dead_letters_are_listed_replayed_and_purged() {
    const RISKY: &str = "name: risky
max-attempts: 1
plugins: { faulty: '${plugins}/faulty' }
spouts:
  lines: { use: file, config: { path: in.txt } }
bolts:
  risky: { use: faulty/misbehave, config: { when: '${when}', action: fail }, inputs: [{ from: lines }] }
  out: { use: file, config: { path: out.jsonl }, inputs: [{ from: risky }] }
";
    let server = Server::start();
    let acme = server.tenant("acme", &[]);
    acme.write("in.txt", b"fine\nboom\n\xff\n");
    acme.deploy(RISKY).set("when", "boom").output().succeeds();
    acme.wait_until_it_is("risky", "finished");
    let letters = shown(&acme, "dead-letters list risky");
    assert_has(&letters, r#"values: {"line":"boom"}"#);
    assert!(letters.iter().any(|line| line.ends_with("it cannot be replayed")), "{letters:#?}");
    typed(&acme, "dead-letters list risky -n 1").succeeds().says(&["go on with --after"]);

    acme.deploy(RISKY).set("when", "never").output().succeeds();
    let replayed = typed(&acme, "dead-letters replay risky --all").exits(3).stdout;
    assert_eq!(replayed, "replayed 1 dead letter\nkept 1 dead letter that cannot be replayed\n");
    acme.wait_until("the replayed line", || acme.rows("out.jsonl").texts("line") == ["fine", "boom"]);
    let left = acme.json(["dead-letters", "list", "risky"])["letters"][0]["number"].clone();
    assert_eq!(shown(&acme, &format!("dead-letters purge risky {left}")), ["purged 1 dead letter"]);
    typed(&acme, "dead-letters list risky").succeeds().says(&["there are no dead letters"]);
}

#[test]
fn a_backup_is_a_private_file_that_restore_takes() {
    let server = Server::start();
    let acme = counted(&server);
    let written = acme.json(["backup", "counts.tar", "--topology", "counts"]);
    let file = fs::metadata(acme.path("counts.tar")).unwrap();
    assert_eq!(written, json!({ "file": "counts.tar", "bytes": file.len() }));
    assert_eq!(file.permissions().mode() & 0o777, 0o600);
    typed(&acme, "restore counts.tar").exits(1).says(&["counts"]);

    acme.ok(["kill", "counts", "--delete-state"]);
    assert_has(&shown(&acme, "restore counts.tar"), "acme counts 1 ");
    assert_eq!(shown(&acme, "query count be"), ["[[2]]"]);

    acme.ok(["kill", "counts", "--delete-state"]);
    acme.arashi(["restore", "/dev/stdin"]).feed(fs::read(acme.path("counts.tar")).unwrap()).succeeds();
    assert_eq!(shown(&acme, "query count be"), ["[[2]]"]);
}

#[test]
fn a_large_upload_that_is_refused_gets_the_reason() {
    let server = Server::start();
    server.write("junk.tar", vec![b'x'; 32 << 20]);
    typed(&server.with_role("read"), "restore junk.tar").exits(1).says(&["deploy"]);
    typed(&server, "restore junk.tar").exits(2).says(&["backup"]);
}
