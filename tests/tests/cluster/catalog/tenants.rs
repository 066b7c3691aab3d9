//! Tokens, secrets, grants and the audit log.

use std::{fs, thread};

use arashi_tests::*;

use super::{deploy_sums, everywhere, files};

/// Neither repeats any text, so compression leaves them as they are.
const SECRET: &str = "tr0ub4dor9kzw";
const PUBLIC: &str = "q7zx9wkj3vb";

fn names(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|item| item["name"].as_str().unwrap()).collect()
}

fn issue(client: &Client, name: &str) -> Answer {
    client.post("/v1/tokens", json!({ "name": name, "role": "read" }).to_string())
}

#[test]
#[ignore = "needs nats-server"]
fn changes_made_at_once_at_different_nodes_are_all_kept_and_audited() {
    let cluster = Cluster::start(3);
    let clients = everywhere(&cluster, &cluster[0].tenant("acme", &["--allow-host", PUBLIC]));
    let change = |(client, node): (&Client, &Server)| {
        let contested = [node.post("/v1/tenants", r#"{"name":"one"}"#).status, issue(client, "one").status];
        for name in (0..12).map(|number| format!("{}{number}", node.name())) {
            assert_eq!(issue(client, &name).status, 201);
            let secret = json!({ "value": SECRET }).to_string();
            assert_eq!(client.request("PUT", &format!("/v1/secrets/{name}"), secret).status, 204);
            let grant = json!({ "grant": { "hosts": [format!("{name}.example")] } }).to_string();
            assert_eq!(node.request("PATCH", "/v1/tenants/acme", grant).status, 200);
        }
        contested
    };
    let contested: Vec<_> = thread::scope(|scope| {
        let threads = Vec::from_iter(clients.iter().zip(cluster.nodes()).map(|it| scope.spawn(move || change(it))));
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    for contest in 0..2 {
        assert_eq!(sorted(contested.iter().map(|statuses| statuses[contest])), [201, 409, 409]);
    }
    for client in &clients {
        assert_eq!(names(&client.get("/v1/tokens").json()["tokens"]).len(), 38);
        assert_eq!(names(&client.get("/v1/secrets").json()["secrets"]).len(), 36);
        assert_eq!(client.get("/v1/tenant").json()["grants"]["hosts"].as_array().unwrap().len(), 37);
        let audit = client.get("/v1/audit?limit=1000").json();
        let numbers = audit["entries"].as_array().unwrap().iter().map(|entry| entry["number"].as_u64().unwrap());
        assert_eq!(Vec::from_iter(numbers), Vec::from_iter(1..=2 + 3 + 3 * 36));
    }

    let stored = [files(&cluster.dir().path("")), files(cluster.nats[0].service().folder())].concat();
    let holding = |text: &str| {
        let holds = |content: &[u8]| content.windows(text.len()).any(|window| window == text.as_bytes());
        Vec::from_iter(stored.iter().filter(|(_, content)| holds(content)).map(|(path, _)| path))
    };
    assert!(!holding(PUBLIC).is_empty(), "the first page of the audit log is among the files");
    assert_eq!([holding(SECRET), holding(&clients[0].token)].concat(), [""; 0]);
    assert_eq!(holding(&cluster[0].token).len(), 3);
}

#[test]
#[ignore = "needs nats-server"]
fn a_token_works_and_stops_at_every_node_at_once_and_so_does_a_tenant() {
    let cluster = Cluster::start(3);
    let acme = cluster[0].tenant("acme", &[]);
    let admins = everywhere(&cluster, &acme);
    for round in 0..12 {
        let token = issue(&admins[round % 3], "brief").json()["token"].as_str().unwrap().to_owned();
        let statuses = || Vec::from_iter(admins.iter().map(|admin| admin.with_token(&token).get("/v1/whoami").status));
        assert_eq!(statuses(), [200; 3]);
        assert_eq!(admins[(round + 1) % 3].request("DELETE", "/v1/tokens/brief", "").status, 204);
        assert_eq!(statuses(), [401; 3]);
    }

    deploy_sums(&acme, "sums").args(["--node", "b"]).output().succeeds();
    let token = issue(&acme, "watcher").json()["token"].as_str().unwrap().to_owned();
    let taps = Vec::from_iter(admins.iter().map(|it| it.with_token(&token).arashi(["tap", "sums", "bucket"]).spawn()));
    taps.iter().for_each(|tap| tap.wait_until("a tuple", || !tap.stdout().is_empty()));
    // A node that sleeps through the revocation must not take the token when it wakes.
    cluster[2].process().signal(Signal::STOP);
    acme.ok(["token", "revoke", "watcher"]);
    cluster[2].process().signal(Signal::CONT);
    assert!(matches!(admins[2].with_token(&token).get("/v1/whoami").status, 401 | 503));
    taps.into_iter().for_each(|tap| drop(tap.wait().exits(1)));
    cluster.wait_until_up();

    acme.arashi(["secret", "set", "key"]).feed(SECRET).succeeds();
    cluster[2].arashi(["tenant", "delete", "acme"]).output().exits(1).says(&["still has topologies"]);
    admins[2].ok(["kill", "sums", "--delete-state"]);
    cluster[1].kill();
    cluster[2].ok(["tenant", "delete", "acme"]);
    assert_eq!([&admins[0], &admins[2]].map(|admin| admin.get("/v1/whoami").status), [401; 2]);
    assert!(!cluster.dir().path("a/tenants/acme").exists());

    // The node that missed it all has a folder of the old tenant's, with its plugin.
    let heir = cluster[0].tenant("acme", &[]);
    assert_eq!(files(&cluster.dir().path("b/tenants/acme/components")).len(), 1);
    cluster[1].start_again();
    assert_eq!(files(&cluster.dir().path("b/tenants/acme/components")).len(), 0);
    for (old, new) in admins.iter().zip(everywhere(&cluster, &heir)) {
        assert_eq!(old.get("/v1/whoami").status, 401);
        for (route, count) in [("secrets", 0), ("components", 0), ("tokens", 1)] {
            assert_eq!(new.get(&format!("/v1/{route}")).json()[route].as_array().unwrap().len(), count);
        }
        assert_eq!(new.get("/v1/audit").json()["entries"].as_array().unwrap().len(), 2);
    }

    cluster[0].stop(Signal::TERM);
    fs::remove_file(cluster.dir().path("a/admin.token")).unwrap();
    cluster[0].start_again();
    let token = cluster.dir().read("a/admin.token");
    for node in cluster.nodes() {
        assert_eq!(cluster.dir().read(&format!("{}/admin.token", node.name())), token);
        assert_eq!([node.get("/v1/whoami").status, node.with_token(token.trim()).get("/v1/whoami").status], [401, 200]);
    }
}

#[test]
#[ignore = "needs nats-server"]
fn a_grant_that_is_taken_away_at_one_node_stops_its_use_on_all() {
    let yaml = r#"
name: granted
plugins: { probes: { path: "${fixtures}/probes", hosts: [127.0.0.1] } }
spouts:
  numbers: { use: probes/numbers, config: { count: 1000000000, pause-millis: 20, stays-open: true } }
bolts:
  bucket: { use: probes/bucket, parallelism: 6, inputs: [{ from: numbers }] }
"#;
    let cluster = Cluster::start(3);
    let acme = cluster[0].tenant("acme", &["--allow-host", "127.0.0.1", "--allow-host", "spare.example"]);
    acme.deploy(yaml).args(["--nodes", "2"]).output().succeeds();
    let is_spread = |status: &Status| status["status"] == "active" && status.nodes().len() == 2;
    let nodes = acme.wait_for_status("granted", "it to spread", is_spread).nodes();
    let idle = cluster.nodes().iter().find(|node| !nodes.iter().any(|name| name == node.name())).unwrap();
    idle.ok(["tenant", "update", "acme", "--revoke", "spare.example"]);
    acme.wait_for_status("granted", "it to go on", |status| is_spread(status) && status.count("bucket", "emitted") > 0);

    let memory = || idle.get("/v1/tenants/acme").json()["usage"]["memory_bytes"].as_u64().unwrap();
    // Its seven tasks have an instance each, of about 1.5 MiB, and planning leaves one more.
    idle.wait_until("its instances to be counted", || memory() > 10 << 20);
    idle.ok(["tenant", "update", "acme", "--revoke", "127.0.0.1"]);
    let status = acme.status("granted");
    assert!(status["status"] == "halted" && status["reason"].as_str().unwrap().contains("127.0.0.1"), "{}", status.0);
    idle.wait_until("no node to have a task", || memory() < 3 << 20);
}
