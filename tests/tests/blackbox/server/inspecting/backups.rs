//! Backing up one server, and restoring on another.

use std::fs;

use arashi_tests::*;

use super::{SUMS, listed, rows, stumbling};

fn restore(client: &Client, from: &Client, flags: &[&str]) -> Ended {
    client.arashi(["restore", "--json"]).args([from.path("backup.tar")]).args(flags).output()
}

fn sums(client: &Client) -> Vec<i64> {
    let sum = |digit: i64| client.post("/drpc/sum", digit.to_string()).json()[0][0].as_i64().unwrap_or(0);
    (0..10).map(sum).collect()
}

fn sums_below(end: i64) -> Vec<i64> {
    (0..10).map(|digit| (digit..end).step_by(10).sum()).collect()
}

#[test]
fn a_running_topology_is_saved_as_of_one_commit_and_goes_on_from_it() {
    let (old, new) = (Server::start(), Server::start());
    let acme = old.tenant("acme", &[]).with_role("deploy");
    acme.deploy(SUMS).output().succeeds();
    acme.deploy(SUMS).set("release", 2).output().succeeds();
    acme.wait_until("some sums", || sums(&acme)[9] > 1000);
    acme.ok(["backup", "backup.tar"]);

    let other = new.tenant("other", &[]).with_role("deploy");
    restore(&other, &acme, &["--inactive"]).succeeds();
    assert_eq!(listed(&other), ["sums inactive"]);
    let end: i64 = rows(&other, "sums/state/scan?state=counts").ints("value").iter().sum();
    assert!(end > 100);
    assert_eq!(sums(&other), sums_below(end));
    assert_eq!(other.json(["revisions", "sums"]), acme.json(["revisions", "sums"]));

    other.ok(["kill", "sums", "--delete-state"]);
    assert_eq!(restore(&other, &acme, &[]).succeeds().json()["topologies"][0]["status"], "active");
    new.crash_and_restart();
    other.ok(["rollback", "sums"]);
    other.wait_until("more sums", || sums(&other)[9] > sums_below(end)[9]);
    other.ok(["deactivate", "sums"]);
    let end: i64 = rows(&other, "sums/state/scan?state=counts").ints("value").iter().sum();
    assert_eq!(sums(&other), sums_below(end));
}

#[test]
fn a_backup_has_no_secrets_and_a_restore_names_those_that_are_missing() {
    let server = Server::start();
    let acme = stumbling(&server, "fine\ninvalid\n");
    let letters = |client: &Client| client.get("/v1/topologies/stumbling/dead-letters").json();
    acme.wait_until("the letter", || letters(&acme)["letters"][0].is_object());
    acme.ok(["backup", "backup.tar"]);
    acme.ok(["kill", "stumbling"]);
    let archive = String::from_utf8_lossy(&fs::read(acme.path("backup.tar")).unwrap()).into_owned();
    assert!(!archive.contains("hunter2") && !archive.contains(&acme.token));

    let other = server.tenant("other", &[]);
    let restored = &restore(&other, &acme, &[]).succeeds().json()["topologies"][0];
    assert_eq!((&restored["status"], &restored["missing_secrets"]), (&json!("halted"), &json!(["password"])));
    assert_eq!(letters(&other), letters(&acme));
    other.arashi(["secret", "set", "password"]).feed("swordfish").succeeds();
    // The backup brought no grant of the folder that the topology reads.
    other.arashi(["activate", "stumbling"]).output().exits(2).says(&["may not read"]);
    server.arashi(["tenant", "update", "other", "--allow-write"]).args([acme.path("")]).output().succeeds();
    acme.append("in.txt", "more\n");
    other.ok(["activate", "stumbling"]);
    other.wait_until("the next line", || acme.rows("out.jsonl").pairs("line", "total").contains(&("more".into(), 2)));
}

#[test]
fn a_server_is_restored_with_its_tenants_quotas_and_grants() {
    let (old, new) = (Server::start(), Server::start());
    let acme = old.tenant("acme", &["--memory", "300MiB", "--cpu", "1.5", "--allow-host", "api.example:443"]);
    let gone = old.tenant("gone", &[]);
    old.ok(["tenant", "update", "default", "--tasks", "77"]);
    for (client, count) in [(&acme, 100), (&*old, 50)] {
        client.deploy(SUMS).set("count", count).output().succeeds();
        client.wait_until_it_is("sums", "finished");
    }
    old.ok(["tenant", "update", "acme", "--tasks", "1"]);
    old.ok(["backup", "backup.tar", "--all-tenants"]);
    fs::remove_dir(gone.path("")).unwrap();

    restore(&new, &old, &[]).exits(2).says(&["--all-tenants"]);
    let restored = restore(&new, &old, &["--all-tenants"]).succeeds().json();
    assert_eq!(restored["tenants"], json!(["acme", "gone"]));
    assert!(restored["notes"][0].as_str().unwrap().contains("`gone` has lost a grant"), "{restored}");
    for tenant in ["acme", "default"] {
        let [before, after] = [&old, &new].map(|server| server.get(&format!("/v1/tenants/{tenant}")).json());
        assert_eq!((&before["quotas"], &before["grants"]), (&after["quotas"], &after["grants"]));
        assert_eq!(listed(&new.in_tenant(tenant)), ["sums finished"]);
    }
    assert_eq!((sums(&new.in_tenant("acme")), sums(&new)), (sums_below(100), sums_below(50)));
    assert_eq!(new.with_token(&acme.token).get("/v1/topologies").status, 401);

    // The conflict is in `default`, which comes after `acme` has been made again.
    new.in_tenant("acme").ok(["kill", "sums", "--delete-state"]);
    new.ok(["tenant", "delete", "acme"]);
    restore(&new, &old, &["--all-tenants"]).exits(1).says(&["already has a topology `sums`", "nothing was restored"]);
    assert_eq!(new.get("/v1/tenants/acme").status, 404);

    let other = new.tenant("other", &[]);
    restore(&other, &old, &["--from-tenant", "nobody"]).exits(1).says(&["no tenant `nobody`"]);
    restore(&other, &old, &["--from-tenant", "acme"]).succeeds();
    assert_eq!(sums(&other), sums_below(100));
}
