//! A restore that cannot be completed leaves nothing behind.

use std::{
    fs,
    io::{Read, Write},
};

use arashi_tests::*;
use sha2::{Digest, Sha256};

use super::{
    super::wire::{self, assert_answer},
    SUMS, listed, rows,
};

type Files = Vec<(String, Vec<u8>)>;

/// A backup of `one` and `two`, which have finished. They share a component.
fn backup_of_two(server: &Server, flags: &[&str]) -> Vec<u8> {
    let acme = server.tenant("acme", &[]);
    for name in ["one", "two"] {
        acme.deploy(&SUMS.replace("\n  sum:", &format!("\n  {name}:")))
            .set("name", name)
            .set("count", 30)
            .output()
            .succeeds();
        acme.wait_until_it_is(name, "finished");
    }
    server.in_tenant("acme").arashi(["backup", "backup.tar"]).args(flags).output().succeeds();
    fs::read(server.path("backup.tar")).unwrap()
}

/// All but the last, which has the checksum.
fn unpack(archive: &[u8]) -> Files {
    let mut files = Files::new();
    for entry in tar::Archive::new(archive).entries().unwrap() {
        let (mut entry, mut content) = (entry.unwrap(), Vec::new());
        entry.read_to_end(&mut content).unwrap();
        files.push((entry.path().unwrap().display().to_string(), content));
    }
    assert_eq!(files.pop().unwrap().0, "end.json");
    files
}

fn header(path: &str, bytes: u64) -> tar::Header {
    let mut header = tar::Header::new_ustar();
    header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
    header.set_size(bytes);
    header.set_cksum();
    header
}

fn pack(files: &Files) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, content) in files {
        archive.append(&header(path, content.len() as u64), &content[..]).unwrap();
    }
    let sha256: String = Sha256::digest(archive.get_ref()).iter().map(|byte| format!("{byte:02x}")).collect();
    let end = json!({ "sha256": sha256 }).to_string();
    archive.append(&header("end.json", end.len() as u64), end.as_bytes()).unwrap();
    archive.into_inner().unwrap()
}

fn find(archive: &[u8], text: &str) -> usize {
    archive.windows(text.len()).position(|window| window == text.as_bytes()).unwrap()
}

#[track_caller]
fn assert_has_nothing(server: &Server, tenant: &str) {
    assert_eq!(listed(&server.in_tenant(tenant)), [""; 0]);
    for folder in ["topologies", "state", "heads"] {
        let path = server.path(format!("{}/tenants/{tenant}/{folder}", Server::DATA_DIR));
        assert_eq!(fs::read_dir(path).into_iter().flatten().count(), 0, "{folder}");
    }
}

#[test]
fn a_damaged_archive_is_refused_whole() {
    let server = Server::start();
    let archive = backup_of_two(&server, &[]);
    let (files, other) = (unpack(&archive), server.tenant("o", &[]));
    let paths: Vec<_> = files.iter().map(|(path, _)| path.trim_start_matches("tenants/acme/")).collect();
    assert_eq!(paths[..2], ["backup.json", "tenant.json"]);
    assert_eq!(paths[3..5], ["topologies/one/topology.json", "topologies/one/store"]);
    assert_eq!(paths.len(), 7);
    let refused = |archive: &[u8], says: &str| {
        assert_answer(&other.post("/v1/restore", archive), 400, says);
        assert_has_nothing(&server, "o");
    };
    let edited = |edit: &dyn Fn(&mut Files)| {
        let mut files = files.clone();
        edit(&mut files);
        pack(&files)
    };

    refused(&edited(&|files| drop(files.remove(2))), "lacks the component");
    refused(&edited(&|files| files[2].1[100] ^= 1), "SHA-256");
    refused(b"", "not a backup");
    refused(&[0x1F; 4096], "not a backup");
    refused(&edited(&|files| files[0].1 = br#"{"format":2,"scope":7}"#.to_vec()), "format 2");
    refused(&edited(&|files| files[5].0 = "tenants/acme/topologies/../topology.json".into()), "which no backup does");
    refused(&edited(&|files| files[5].0 = "tenants/default/topologies/two/topology.json".into()), "out of place");
    refused(&edited(&|files| files.swap(4, 6)), "do not belong together");
    refused(&edited(&|files| files[5].1 = b"[".repeat(100_000)), "topology.json");
    refused(&edited(&|files| files[6].1.truncate(50)), "`two` cannot be restored");
    let (second, end) = (find(&archive, "tenants/acme/topologies/two/store"), find(&archive, "end.json"));
    for cut in [600, second - 600, second, second + 550, end, end + 520] {
        refused(&archive[..cut], "cut short");
    }
    let mut changed = archive.clone();
    changed[find(&archive, "pause-millis: 5") + 14] = b'6';
    refused(&changed, "checksum");
    let huge = header("tenants/acme/tenant.json", 1 << 60);
    refused(&[&archive[..1024], huge.as_bytes()].concat(), "over the limit");

    assert_eq!(other.post("/v1/restore", pack(&files)).status, 200);
    assert_eq!(listed(&other), ["one finished", "two finished"]);
}

#[test]
fn a_restore_keeps_to_quotas_and_overwrites_nothing() {
    let server = Server::start();
    let archive = backup_of_two(&server, &[]);
    for (tenant, quota, limit, says) in [
        ("a", "--topologies", "1", "topologies quota"),
        ("b", "--tasks", "8", "tasks quota"),
        ("c", "--storage", "10KiB", "stored-bytes quota"),
    ] {
        let answer = server.tenant(tenant, &[quota, limit]).post("/v1/restore", &archive);
        assert!(answer.status >= 400 && answer.body.contains(says), "{answer:?}");
        assert_has_nothing(&server, tenant);
    }
    let a = server.in_tenant("a");
    assert_answer(&a.post("/v1/restore?topology=three", &archive), 404, "no topology `three`");
    assert_eq!(a.post("/v1/restore?topology=two", &archive).status, 200);
    assert_answer(&a.post("/v1/restore", &archive), 409, "already has a topology `two`");
    assert_eq!(listed(&a), ["two finished"]);
    assert_eq!(rows(&a, "two/state/scan?state=counts").ints("value"), [3; 10]);
}

#[test]
fn a_restore_that_is_interrupted_is_undone() {
    let (old, new) = (Server::start(), Server::start());
    let archive = backup_of_two(&old, &["--all-tenants"]);
    let second = new.path(format!("{}/tenants/acme/topologies/two/revision-1.json", Server::DATA_DIR));
    let begin = || {
        let mut upload = wire::begin_body(&new, "POST /v1/server/restore", archive.len());
        upload.write_all(&archive[..find(&archive, "tenants/acme/topologies/two/store") + 520]).unwrap();
        new.wait_until("the second topology to be begun", || second.exists());
        upload
    };

    let upload = begin();
    assert_eq!(listed(&new.in_tenant("acme")), [""; 0]);
    assert_answer(&new.post("/v1/server/restore", ""), 409, "another restore");
    new.crash_and_restart();
    drop(upload);
    assert_eq!(new.get("/v1/tenants/acme").status, 404);

    new.tenant("acme", &[]);
    drop(begin());
    new.wait_until("the restore to end", || new.post("/v1/server/restore", "").status == 400);
    assert_has_nothing(&new, "acme");

    let _upload = begin();
    new.crash_and_restart();
    assert_has_nothing(&new, "acme");
    assert_eq!(new.post("/v1/server/restore", &archive).status, 200);
    new.crash_and_restart();
    assert_eq!(listed(&new.in_tenant("acme")), ["one finished", "two finished"]);
}

#[test]
fn a_topologys_record_cannot_bring_in_more_than_a_deploy_could() {
    let server = Server::start();
    let (files, other) = (unpack(&backup_of_two(&server, &[])), server.tenant("o", &[]));
    let restore_with = |pointer: &str, value: serde_json::Value| {
        let mut files = files.clone();
        let mut saved: serde_json::Value = serde_json::from_slice(&files[3].1).unwrap();
        *saved.pointer_mut(pointer).unwrap() = value;
        files[3].1 = saved.to_string().into_bytes();
        other.post("/v1/restore", pack(&files))
    };
    let long = "z".repeat(1 << 20);
    assert_answer(&restore_with("/record/revisions/1/guarantee", json!(long)), 400, "damaged");
    assert_has_nothing(&server, "o");
    assert_eq!(restore_with("/record/status", json!({ "halted": long })).status, 200);
    assert!(other.status("one")["reason"].as_str().unwrap().len() < 5000);
}

#[test]
fn a_restore_that_stalls_does_not_hold_up_the_loss_of_a_grant() {
    let server = Server::start();
    let (archive, other) = (backup_of_two(&server, &[]), server.tenant("o", &[]));
    let (sent, rest) = archive.split_at(find(&archive, "end.json"));
    let mut restoring = wire::begin_body(&other, "POST /v1/restore", archive.len());
    restoring.write_all(sent).unwrap();
    let placed = server.path(format!("{}/tenants/o/topologies/one/revision-1.json", Server::DATA_DIR));
    server.wait_until("the restore to be under way", || placed.exists());

    server.arashi(["tenant", "update", "o", "--revoke"]).args([server.path("o")]).output().succeeds();
    // Had that waited for the restore, the server would have given up on it by now.
    restoring.write_all(rest).unwrap();
    assert_eq!(wire::status(&mut restoring), 200);
}
