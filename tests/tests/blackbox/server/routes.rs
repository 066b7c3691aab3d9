//! Every route in the OpenAPI document, tried by those who have no right to it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use arashi_tests::*;

use self::Reach::*;
use super::wire;

/// Every name and value of the owner's that a stranger does not send has this in it.
const MARK: &str = "classified";
const ROLES: [&str; 6] = ["ingest", "query", "read", "deploy", "admin", "server-admin"];
const OPEN_ROUTES: [&str; 3] = ["GET /healthz", "GET /readyz", "GET /v1/openapi.json"];

const LEDGER: &str = r#"
name: ledger
plugins: { words: "${plugins}/words", faulty: "${plugins}/faulty", probes: "${fixtures}/probes" }
max-attempts: 1
spouts:
  lines: { use: file, config: { path: classified.txt } }
  door: { use: http }
  pulse: { use: probes/numbers, config: { count: 1000000, rows-per-call: 1, pause-millis: 200 } }
bolts:
  classified-check:
    use: faulty/misbehave
    config: { when: classified-letter, action: fail }
    inputs: [{ from: lines }]
pipelines:
  pulsing: { from: pulse, steps: [{ persistent-aggregate: { use: count, as: count, state: beats } }] }
  counting:
    from: classified-check
    steps:
      - each: { use: words/split, fields: [line] }
      - group-by: [word]
      - persistent-aggregate: { use: count, as: count, state: counts }
queries:
  everything: { steps: [{ state-scan: { state: counts } }] }
  classified-echo: { steps: [{ project: [args] }] }
"#;

const SPARE: &str = "
name: spare
spouts: { one: { use: fixed-batch, config: { fields: { n: int }, rows: [[1]] } } }
pipelines: { counting: { from: one, steps: [{ persistent-aggregate: { use: count, as: rows, state: total } }] } }
";

/// What a route gives the admin of another tenant, who sends just what the owner would.
#[derive(Clone, Copy)]
enum Reach {
    /// It names a thing of the owner's, which does not exist for others.
    Named,
    /// It acts on the caller's own tenant, with this status.
    Own(u16),
    WholeServer,
}

struct Case {
    route: &'static str,
    role: &'static str,
    reach: Reach,
    query: &'static str,
    body: Vec<u8>,
    /// What the owner gets, which shows that the request is sound.
    owners_status: u16,
}

fn case(route: &'static str, role: &'static str, reach: Reach) -> Case {
    Case { route, role, reach, query: "", body: Vec::new(), owners_status: 200 }
}

impl Case {
    fn query(self, query: &'static str) -> Self {
        Self { query, ..self }
    }

    fn json(self, body: Value) -> Self {
        self.body(body.to_string().into())
    }

    fn body(self, body: Vec<u8>) -> Self {
        Self { body, ..self }
    }

    fn gives(self, owners_status: u16) -> Self {
        Self { owners_status, ..self }
    }
}

/// In an order in which the owner can make them all. Nothing that a stranger makes for itself has a name that
/// comes later.
fn cases(server: &Server, owner: &Client, hash: &str) -> Vec<Case> {
    let component = fs::read(server.path(format!("{}/tenants/owner/components/{hash}.wasm", Server::DATA_DIR)));
    let backup = fs::read(server.path("spare.backup")).unwrap();
    let reader = SPARE.replace("name: spare", "name: reader").replace(
        "use: fixed-batch, config: { fields: { n: int }, rows: [[1]] }",
        "use: file, config: { path: ledger.txt }",
    );
    let folder = owner.path("");
    let source = json!({ "file": "reader.yaml", "text": reader, "folder": folder, "working_folder": folder });
    let all = json!({ "all": true });
    vec![
        case("POST /v1/topologies/{topology}/spouts/{spout}", "ingest", Named).body("a line".into()),
        case("GET /v1/whoami", "query", Own(200)),
        case("GET /drpc/{name}/{args}", "query", Named),
        case("POST /drpc/{name}", "query", Named),
        case("GET /v1/tenant", "read", Own(200)),
        case("GET /v1/components", "read", Own(200)),
        case("GET /v1/components/{hash}", "deploy", Named),
        case("PUT /v1/components/{hash}", "deploy", Own(200)).body(component.unwrap()),
        case("GET /v1/topologies", "read", Own(200)),
        case("POST /v1/topologies", "deploy", Own(422)).json(json!({ "source": source })),
        case("GET /v1/topologies/{topology}", "read", Named),
        case("GET /v1/overview", "read", Own(200)),
        case("GET /metrics", "read", Own(200)),
        case("GET /v1/topologies/{topology}/metrics", "read", Named),
        case("GET /v1/topologies/{topology}/history", "read", Named),
        case("GET /v1/topologies/{topology}/revisions", "read", Named),
        case("GET /v1/topologies/{topology}/logs", "read", Named),
        case("GET /v1/topologies/{topology}/tap", "read", Named).query("?component=pulse"),
        case("GET /v1/topologies/{topology}/profile", "read", Named).query("?component=pulse"),
        case("GET /v1/topologies/{topology}/state", "read", Named),
        case("GET /v1/topologies/{topology}/state/get", "read", Named).query("?state=counts&key=plain"),
        case("GET /v1/topologies/{topology}/state/scan", "read", Named).query("?state=counts"),
        case("GET /v1/topologies/{topology}/dead-letters", "read", Named),
        case("POST /v1/topologies/{topology}/dead-letters/replay", "deploy", Named).json(all.clone()),
        case("POST /v1/topologies/{topology}/dead-letters/purge", "deploy", Named).json(all),
        case("POST /v1/topologies/{topology}/rebalance", "deploy", Named)
            .json(json!({ "parallelism": { "counting": 2 } })),
        case("POST /v1/topologies/{topology}/rollback", "deploy", Named),
        case("POST /v1/topologies/{topology}/deactivate", "deploy", Named),
        case("POST /v1/topologies/{topology}/activate", "deploy", Named),
        case("POST /v1/backup", "deploy", Named).query("?topology=ledger"),
        case("POST /v1/restore", "deploy", Own(200)).body(backup.clone()),
        case("POST /v1/topologies/{topology}/kill", "deploy", Named).json(json!({ "delete_state": true })),
        case("GET /v1/secrets", "deploy", Own(200)),
        case("DELETE /v1/secrets/{secret}", "admin", Named).gives(204),
        case("PUT /v1/secrets/{secret}", "admin", Own(204)).json(json!({ "value": "another" })).gives(204),
        case("GET /v1/tokens", "admin", Own(200)),
        case("DELETE /v1/tokens/{token}", "admin", Named).gives(204),
        case("POST /v1/tokens", "admin", Own(201)).json(json!({ "name": "new", "role": "admin" })).gives(201),
        case("GET /v1/audit", "admin", Own(200)),
        case("POST /v1/server/backup", "server-admin", WholeServer),
        case("POST /v1/server/restore", "server-admin", WholeServer).body(backup).gives(400),
        case("GET /v1/nodes", "server-admin", WholeServer),
        // A single server has no nodes.
        case("POST /v1/nodes/{node}/drain", "server-admin", WholeServer).gives(404),
        case("POST /v1/nodes/{node}/undrain", "server-admin", WholeServer).gives(404),
        case("DELETE /v1/nodes/{node}", "server-admin", WholeServer).gives(404),
        case("GET /v1/tenants", "server-admin", WholeServer),
        case("POST /v1/tenants", "server-admin", WholeServer).json(json!({ "name": "new" })).gives(201),
        case("GET /v1/tenants/{tenant}", "server-admin", WholeServer),
        case("PATCH /v1/tenants/{tenant}", "server-admin", WholeServer).json(json!({ "quotas": { "tasks": null } })),
        // It still has topologies.
        case("DELETE /v1/tenants/{tenant}", "server-admin", WholeServer).gives(409),
    ]
}

/// Each route of the served document, with the role that it says it needs.
fn documented_routes(server: &Server) -> BTreeSet<(String, Option<String>)> {
    let document = server.with_token("").get("/v1/openapi.json").json();
    let paths = document["paths"].as_object().unwrap().iter();
    let operations = paths.flat_map(|(path, item)| item.as_object().unwrap().iter().map(move |it| (path, it)));
    let role = |operation: &Value| operation["security"][0]["token"][0].as_str().map(str::to_owned);
    operations
        .map(|(path, (method, operation))| (format!("{} {path}", method.to_uppercase()), role(operation)))
        .collect()
}

/// All that the server keeps, bar its meters and the stranger's own things. A store is judged by its answers.
fn snapshot(server: &Server, owner: &Client) -> BTreeMap<PathBuf, Vec<u8>> {
    fn add(path: &Path, files: &mut BTreeMap<PathBuf, Vec<u8>>) {
        let name = path.file_name().unwrap().to_str().unwrap();
        if name.starts_with("usage.json") || ["stranger", "compiled", "state", "heads"].contains(&name) {
            return;
        }
        match fs::read_dir(path) {
            Ok(entries) => entries.for_each(|entry| add(&entry.unwrap().path(), files)),
            Err(_) => drop(files.insert(path.to_owned(), fs::read(path).unwrap())),
        }
    }
    let mut all = BTreeMap::new();
    add(&server.path(Server::DATA_DIR), &mut all);
    for path in ["", "/ledger/state/scan?state=counts", "/ledger/dead-letters"] {
        let answer = owner.get(&format!("/v1/topologies{path}"));
        assert_eq!(answer.status, 200, "{answer:?}");
        all.insert(path.into(), answer.body.into());
    }
    all
}

fn furnish(server: &Server) -> Client {
    let donor = server.tenant("donor", &[]);
    donor.deploy(SPARE).output().succeeds();
    donor.ok(["backup", "../spare.backup"]);

    let owner = server.tenant("owner", &[]);
    owner.write("classified.txt", "plain classified-word\nclassified-letter\n");
    owner.write("ledger.txt", "classified-line\n");
    owner.deploy(LEDGER).output().succeeds();
    for name in ["key", "classified-key"] {
        assert_eq!(owner.request("PUT", &format!("/v1/secrets/{name}"), r#"{"value":"classified-value"}"#).status, 204);
    }
    owner.ok(["token", "create", "spare", "--role", "read"]);
    owner.ok(["token", "create", "classified-token", "--role", "read"]);
    for path in ["state/scan?state=counts", "dead-letters"] {
        owner.wait_until(path, || owner.get(&format!("/v1/topologies/ledger/{path}")).body.contains(MARK));
    }
    owner
}

#[test]
fn no_route_leaks_or_changes_anything_for_those_without_the_right() {
    let server = Server::start();
    let owner = furnish(&server);
    let revisions = owner.get("/v1/topologies/ledger/revisions").json()["revisions"].take();
    let hash = revisions[0]["plugins"]["words"].as_str().unwrap();
    let cases = cases(&server, &owner, hash);

    let judged = cases.iter().map(|case| (case.route.to_owned(), Some(case.role.to_owned())));
    let judged: BTreeSet<_> = judged.chain(OPEN_ROUTES.map(|route| (route.to_owned(), None))).collect();
    let unjudged = documented_routes(&server).symmetric_difference(&judged).cloned().collect::<Vec<_>>();
    assert!(unjudged.is_empty(), "the document and this test's cases differ in {unjudged:#?}");

    let target = |case: &Case| {
        let names = [("topology", "ledger"), ("name", "everything"), ("args", "x"), ("hash", hash), ("node", "a")];
        let names =
            names.into_iter().chain([("secret", "key"), ("spout", "door"), ("token", "spare"), ("tenant", "owner")]);
        names.fold(case.route.to_owned(), |route, (key, name)| route.replace(&format!("{{{key}}}"), name)) + case.query
    };
    let send = |client: &Client, case: &Case| {
        let tenant = client.tenant.as_ref().map_or(String::new(), |name| format!("Arashi-Tenant: {name}\r\n"));
        let headers = format!("{tenant}Content-Length: {}\r\n", case.body.len());
        let mut connection = wire::begin(client, &target(case), &headers);
        // A refusal may come before the body has been read.
        let _ = std::io::Write::write_all(&mut connection, &case.body);
        connection
    };

    let holders = ROLES.map(|role| if role == "server-admin" { Client::clone(&server) } else { owner.with_role(role) });
    let revoked = owner.with_token(owner.ok(["token", "create", "revoked", "--role", "admin"]).trim());
    assert_eq!(revoked.get("/v1/tokens").status, 200);
    owner.ok(["token", "revoke", "revoked"]);
    let stranger = server.tenant("stranger", &[]);
    let forged = owner.with_token(&stranger.token.replace("stranger", "owner"));
    let before = snapshot(&server, &owner);

    for case in &cases {
        let strangers_status = match case.reach {
            Named => 404,
            Own(status) => status,
            WholeServer => 403,
        };
        let mut tries = vec![
            ("no token", owner.with_token("").in_tenant("owner"), 401),
            ("a revoked token", revoked.clone(), 401),
            ("a forged token", forged.clone(), 401),
            ("a stranger who names the tenant", stranger.in_tenant("owner"), 403),
            ("a stranger", stranger.clone(), strangers_status),
        ];
        let weaker = ROLES.iter().zip(&holders).skip(usize::from(case.role == "ingest"));
        let weaker = weaker.take_while(|(role, _)| **role != case.role.replace("ingest", "deploy"));
        tries.extend(weaker.map(|(role, holder)| (*role, holder.clone(), 403)));
        for (who, client, status) in tries {
            let answer = wire::answer(send(&client, case));
            assert!(answer.status == status && !answer.body.contains(MARK), "{} for {who}: {answer:?}", case.route);
        }
        let after = snapshot(&server, &owner);
        let changed: Vec<_> =
            after.keys().chain(before.keys()).filter(|it| after.get(*it) != before.get(*it)).collect();
        assert!(changed.is_empty(), "{} changed {changed:?}", case.route);
    }
    for route in OPEN_ROUTES {
        let answer = server.with_token("").get(route.trim_start_matches("GET "));
        assert!(answer.status == 200 && !answer.body.contains(MARK), "{route}: {answer:?}");
    }

    for case in &cases {
        let holder = &holders[ROLES.iter().position(|role| *role == case.role).unwrap()];
        let mut connection = send(holder, case);
        let status = wire::status(&mut connection);
        assert_eq!(status, case.owners_status, "{} for its owner: {}", case.route, wire::rest(connection));
    }
}

#[test]
fn the_document_is_whole() {
    let server = Server::start();
    let document = server.get("/v1/openapi.json").json();
    let (mut values, mut operations) = (vec![&document], BTreeSet::new());
    while let Some(value) = values.pop() {
        if let Some(target) = value["$ref"].as_str() {
            assert!(document.pointer(&target[1..]).is_some(), "{target} is not defined");
        }
        if let Some(name) = value["operationId"].as_str() {
            assert!(operations.insert(name), "two operations are named {name}");
        }
        values.extend(value.as_array().into_iter().flatten());
        values.extend(value.as_object().into_iter().flat_map(|fields| fields.values()));
    }
    assert_eq!(operations.len(), documented_routes(&server).len());
}
