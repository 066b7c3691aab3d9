//! Backups go from a single server to a cluster and back.

use std::{fs, io::Write, net::TcpStream};

use arashi_tests::*;

use super::{checked_count, counted, deploy_sums, everywhere};

fn restore(client: &Client, from: &Client, flags: &[&str]) -> Invocation {
    client.arashi(["restore", "--json"]).args([from.path("backup.tar")]).args(flags)
}

fn listed(client: &Client) -> Vec<String> {
    let list = client.get("/v1/topologies").json();
    list["topologies"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
#[ignore = "needs nats-server"]
fn any_node_backs_up_what_runs_on_all_and_a_single_server_goes_on_from_it() {
    let (cluster, single) = (Cluster::start(3), Server::start());
    let acme = cluster[0].tenant("acme", &["--memory", "300MiB"]);
    deploy_sums(&acme, "first").args(["--node", "a"]).output().succeeds();
    deploy_sums(&acme, "first").set("release", 2).args(["--node", "a"]).output().succeeds();
    deploy_sums(&acme, "second").args(["--node", "b"]).output().succeeds();
    deploy_sums(&cluster[0], "spread").args(["--nodes", "2"]).output().succeeds();
    let topologies = [("acme", "first"), ("acme", "second"), ("default", "spread")];
    let counts = topologies.map(|(tenant, name)| {
        wait_for("some numbers", || Some(counted(&cluster[2].in_tenant(tenant), name)).filter(|count| *count > 0))
    });
    cluster[2].ok(["backup", "backup.tar", "--all-tenants"]);

    restore(&single, &cluster[2], &["--all-tenants", "--inactive"]).output().succeeds();
    assert_eq!(single.get("/v1/tenants/acme").json()["quotas"]["memory_bytes"], 300 << 20);
    assert_eq!(single.in_tenant("acme").json(["revisions", "first"]), acme.json(["revisions", "first"]));
    for ((tenant, name), earlier) in topologies.into_iter().zip(counts) {
        let (client, count) = (single.in_tenant(tenant), checked_count(&single.in_tenant(tenant), name));
        assert!(count >= earlier);
        client.ok(["activate", name]);
        client.wait_until("more numbers", || counted(&client, name) > count);
    }

    // A topology whose node has just died is waited for.
    let owner = cluster.owner("spread");
    owner.kill();
    let survivor = cluster.other_than(owner.name());
    survivor.ok(["backup", "backup.tar"]);
    let copy = single.tenant("copy", &[]);
    restore(&copy, survivor, &["--inactive"]).output().succeeds();
    assert!(checked_count(&copy, "spread") >= counts[2]);
}

#[test]
#[ignore = "needs nats-server"]
fn a_single_servers_backup_is_restored_into_a_cluster_whole_or_not_at_all() {
    let (cluster, single) = (Cluster::start(3), Server::start());
    let acme = single.tenant("acme", &["--tasks", "77"]);
    single.tenant("zeta", &[]);
    for (client, name, count) in [(&acme, "first", 100), (&acme, "second", 200), (&*single, "third", 300)] {
        deploy_sums(client, name).set("count", count).output().succeeds();
        client.wait_until_it_is(name, "finished");
    }
    single.ok(["backup", "backup.tar", "--all-tenants"]);
    let is_blank = |node: &Server| {
        node.get("/v1/tenants").json()["tenants"].as_array().unwrap().len() == 1 && listed(node).is_empty()
    };

    // The conflict is in `default`, which comes after `acme`.
    deploy_sums(&cluster[1], "third").args(["--node", "b", "--inactive"]).output().succeeds();
    let refused = restore(&cluster[0], &single, &["--all-tenants"]).output();
    refused.exits(1).says(&["already has a topology `third`", "nothing was restored"]);
    cluster[2].ok(["kill", "third", "--delete-state"]);
    assert!(cluster.nodes().iter().all(is_blank));

    // The node dies when it has all but the archive's last file, by which time it has made the last tenant.
    let archive = fs::read(single.path("backup.tar")).unwrap();
    let mut upload = TcpStream::connect(cluster[0].url().trim_start_matches("http://")).unwrap();
    let head =
        format!("Host: localhost\r\nAuthorization: Bearer {}\r\nContent-Length: {}", cluster[0].token, archive.len());
    write!(upload, "POST /v1/server/restore HTTP/1.1\r\n{head}\r\n\r\n").unwrap();
    upload.write_all(&archive[..archive.len() - 4 * 512]).unwrap();
    wait_until("the last tenant", || cluster[1].get("/v1/tenants/zeta").status == 200);
    assert!(listed(&cluster[1].in_tenant("acme")).is_empty());
    cluster[0].kill();
    wait_until("the others to undo it", || is_blank(&cluster[1]) && is_blank(&cluster[2]));

    let restored = restore(&cluster[1], &single, &["--all-tenants"]).output().succeeds().json();
    assert_eq!(restored["tenants"], json!(["acme", "zeta"]));
    cluster[0].start_again();
    let clients = everywhere(&cluster, &cluster[0].in_tenant("acme").with_role("read"));
    assert_eq!(clients[2].get("/v1/tenant").json()["quotas"]["tasks"], 77);
    // Nothing of it is on the node that took it alone.
    cluster[1].kill();
    assert_eq!(["first", "second"].map(|name| checked_count(&clients[0], name)), [100, 200]);
    assert_eq!(checked_count(&cluster[2], "third"), 300);
}
