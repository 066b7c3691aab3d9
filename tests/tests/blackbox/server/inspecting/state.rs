//! Reading state by key, and whole.

use arashi_tests::*;

use super::{super::wire::assert_answer, rows};

#[test]
fn a_key_is_typed_as_a_scan_shows_it() {
    const TYPED: &str = "name: typed
spouts:
  events:
    use: file
    config:
      path: in.jsonl
      format: jsonl
      fields: { city: 'text?', at: timestamp, floor: 'int?', lit: bool, id: bytes }
pipelines:
  counting:
    from: events
    steps:
      - group-by: [city, at, floor, lit, id]
      - persistent-aggregate: { use: count, as: count, state: seen }
";
    let server = Server::start();
    let acme = server.tenant("acme", &[]);
    let event =
        |city, floor| json!({ "city": city, "at": "2024-03-01T12:00:00Z", "floor": floor, "lit": true, "id": "+/8=" });
    let (tokyo, nowhere) = (event(Some("東京 & a/b"), Some(-2)), event(None, None));
    acme.write("in.jsonl", lines([&tokyo, &tokyo, &nowhere]));
    acme.deploy(TYPED).output().succeeds();
    acme.wait_until_it_is("typed", "finished");
    let get = |key: &[&str]| acme.arashi(["state", "get", "typed", "seen", "--json", "--"]).args(key).output();

    let found = get(&["東京 & a/b", "2024-03-01T21:00:00+09:00", "-2", "TRUE", "+/8="]).succeeds().json();
    assert_eq!(found, json!({ "key": ["東京 & a/b", "2024-03-01T12:00:00Z", -2, true, "+/8="], "value": 2 }));
    assert!(rows(&acme, "typed/state/scan?state=seen").contains(&found));
    get(&["x", "2024-03-01T12:00:00Z", "1", "true", ""]).exits(1).says(&["has nothing under the key"]);
    get(&["x", "2024-03-01", "1", "true", ""]).exits(2).says(&["`2024-03-01` is not a timestamp with its time zone"]);
    get(&["x"]).exits(2).says(&["takes the key (text, timestamp, int, bool, bytes)"]);
    assert_answer(&acme.get("/v1/topologies/typed/state/scan?state=sean"), 404, "it has `seen`");

    acme.ok(["kill", "typed"]);
    server.crash_and_restart();
    assert_eq!(get(&[r"\N", "2024-03-01T12:00:00Z", "null", "true", "+/8="]).succeeds().json()["value"], 1);
}

#[test]
fn a_map_is_read_whole_or_by_entry() {
    const MAPS: &str = "name: maps
plugins: { probes: '${fixtures}/probes' }
spouts:
  orders: { use: file, config: { path: in.jsonl, format: jsonl, fields: { key: text, order: text } } }
bolts:
  store: { use: probes/store, inputs: [{ from: orders, grouping: fields, by: [key] }] }
";
    let server = Server::start();
    let acme = server.tenant("acme", &[]);
    acme.arashi(["secret", "set", "password"]).feed("hunter2").succeeds();
    let set = |key, entry: i64| json!({ "key": key, "order": format!("set {entry} {}", entry * 2) });
    acme.write("in.jsonl", lines((-600..600).filter(|n| *n != 7).map(|n| set("big", n)).chain([set("hunter2", 1)])));
    acme.deploy(MAPS).output().succeeds();
    acme.wait_until_it_is("maps", "finished");

    let map =
        json!({ "name": "store/map", "key": ["text"], "sub_key": "int", "value": "int", "version": 1, "empty": false });
    assert!(acme.get("/v1/topologies/maps/state").json()["states"].as_array().unwrap().contains(&map));
    let big = "maps/state/get?state=store/map&key=big";
    assert_eq!(rows(&acme, big).ints("sub_key"), Vec::from_iter((-600..600).filter(|n| *n != 7)));
    for entry in [-600, -256, -1, 0, 8, 255, 256, 599] {
        assert_eq!(rows(&acme, &format!("{big}&key={entry}")).ints("value"), [entry * 2]);
    }
    for absent in [-601, 7, 600] {
        assert_eq!(acme.get(&format!("/v1/topologies/{big}&key={absent}")).status, 404);
    }
    let all = rows(&acme, "maps/state/scan?state=store/map");
    assert_eq!((all.len(), all.with("key", json!(["[secret]"])).len()), (1200, 1));
    assert_eq!(rows(&acme, "maps/state/scan?state=store/map&limit=513")[..], all[..513]);
}

#[test]
fn a_scan_of_many_pages_is_of_one_commit() {
    const EACH: &str = "name: each
guarantee: exactly-once
plugins: { probes: '${fixtures}/probes' }
spouts:
  numbers: { use: probes/numbers, config: { count: 1000000000, rows-per-call: 20, pause-millis: 2 } }
pipelines:
  counting:
    from: numbers
    parallelism: 2
    steps:
      - group-by: [line]
      - persistent-aggregate: { use: count, as: count, state: seen }
";
    let server = Server::start();
    server.deploy(EACH).output().succeeds();
    server.wait_until("the state", || server.get("/v1/topologies/each/state/scan?state=seen&limit=1").status == 200);
    server.wait_until("a long scan", || {
        let scan = rows(&server, "each/state/scan?state=seen");
        let numbers = sorted(scan.iter().map(|row| row["key"][0].as_str().unwrap().parse::<usize>().unwrap()));
        assert!(numbers.into_iter().eq(0..scan.len()), "the scan has gaps");
        scan.len() > 10_000
    });
}
