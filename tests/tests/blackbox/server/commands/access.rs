//! `tenant`, `token`, `secret` and `audit`.

use arashi_tests::*;

use super::{assert_has, shown, typed};

#[test]
fn a_tenant_is_made_changed_shown_and_deleted() {
    let server = Server::start();
    let folder = server.write("in put/a.txt", "").parent().unwrap().canonicalize().unwrap();
    let create = "tenant create acme --memory 64MiB --cpu 0.5 --storage 1gb --tasks 9 --topologies Unlimited";
    let grants = ["--request-rate", "500", "--allow-read", "in put", "--allow-host", "db.example:5432"];
    let made = server.json(create.split(' ').chain(grants));
    let quotas = json!({
        "memory_bytes": 64 << 20, "cpu_cores": 0.5, "stored_bytes": 1_000_000_000, "tasks": 9, "topologies": null,
        "requests_per_second": 500,
    });
    assert_eq!(made["quotas"], quotas);
    assert_eq!(
        made["grants"],
        json!({ "folders": [{ "path": folder, "access": "read" }], "hosts": ["db.example:5432"] })
    );

    let details = shown(&server.in_tenant("acme").with_role("read"), "tenant show");
    for start in ["acme used quota", "topologies 0 unlimited", "tasks 0 9", "memory 0 B 64.0 MiB", "may read /"] {
        assert_has(&details, start);
    }
    let update =
        ["tenant", "update", "acme", "--cpu", "unlimited", "--revoke", "./in put", "--revoke", "db.example:5432"];
    assert!(server.ok(update).ends_with("no folders or hosts are granted\n"));
    let changed = server.json(["tenant", "show", "acme"]);
    assert_eq!((&changed["quotas"]["cpu_cores"], &changed["quotas"]["tasks"]), (&Value::Null, &json!(9)));

    let list = shown(&server, "tenant list");
    assert_eq!(list[0], "tenant topologies tasks memory storage cpu requests");
    assert_has(&list, "acme 0 0 0 B");
    assert_eq!(shown(&server, "tenant delete acme"), ["deleted the tenant acme"]);
    typed(&server, "tenant show acme").exits(1).says(&["acme"]);
}

#[test]
fn a_quota_that_is_no_number_is_not_taken_for_unlimited() {
    let server = Server::start();
    for quota in ["--cpu=NaN", "--cpu=inf", "--cpu=0", "--memory=lots", "--memory=", "--tasks=1.5", "--tasks=-1"] {
        typed(&server, &format!("tenant create acme {quota}")).exits(2).says(&["unlimited"]);
    }
    typed(&server, "tenant create acme --tasks").exits(2).says(&["value is required"]);
}

#[test]
fn a_token_is_printed_once_and_its_changes_are_audited() {
    let server = Server::start();
    typed(&server, "token list").succeeds().says(&["there are no tokens"]);
    let made = typed(&server, "token create ci --role Admin").succeeds().says(&["shown this once"]);
    let ci = server.with_token(made.stdout.trim());
    assert_has(&shown(&ci, "token list"), "ci admin 2");
    assert_eq!(shown(&ci, "token revoke ci"), ["revoked the token ci"]);
    typed(&ci, "token list").exits(1);

    let audit = shown(&server, "audit -n 1");
    assert!(
        audit.len() == 2 && audit[1].contains(" ci ") && audit[1].contains("204 DELETE /v1/tokens/ci"),
        "{audit:?}"
    );
    assert_eq!(server.json(["audit", "--before", "2"])["entries"][0]["path"], "/v1/tokens");
}

#[test]
fn a_secret_comes_from_stdin_or_a_file() {
    const COPY: &str = "name: copy
spouts:
  rows: { use: fixed-batch, config: { fields: { value: text }, rows: [['${secret:piped}'], ['${secret:saved}']] } }
bolts:
  out: { use: file, config: { path: out.jsonl }, inputs: [{ from: rows }] }
";
    let server = Server::start();
    let acme = server.tenant("acme", &[]);
    let set = |name| acme.arashi(["secret", "set", name]);
    assert_eq!(set("piped").feed(" open sesame \n").succeeds().stdout, "set the secret piped\n");
    acme.write("key.txt", "\u{feff}two\nlines\r\n");
    set("saved").args(["--from-file", "key.txt"]).output().succeeds();
    set("empty").output().exits(2).says(&["empty", "--from-file"]);
    set("given").args(["as-an-argument"]).output().exits(2);
    set("huge").feed(vec![b'x'; 2 << 20]).exits(2).says(&["limit"]);

    acme.deploy(COPY).output().succeeds();
    acme.wait_until_it_is("copy", "finished");
    assert_eq!(acme.rows("out.jsonl").texts("value"), [" open sesame ", "two\nlines"]);
    assert_eq!(acme.json(["secret", "delete", "piped"]), json!({ "deleted": "piped" }));
    let list = shown(&acme, "secret list");
    assert!(list.len() == 2 && list[1].starts_with("saved 2"), "{list:?}");
}
