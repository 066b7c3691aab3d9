//! Plugins that take all that they can, beside an honest tenant.

use arashi_tests::*;

use super::{
    crafted,
    neighbours::{Neighbours, cpu_time},
};

/// `next` keeps state under whatever `offend` emits, and so is also where a huge key lands.
const OFFENDING: &str = r#"
name: ${name}
plugins: { hostile: "${hostile}", probes: "${fixtures}/probes" }
spouts:
  numbers: { use: probes/numbers, config: { count: 1000000000000, rows-per-call: 100 } }
bolts:
  offend:
    use: hostile/offend
    parallelism: ${tasks:-4}
    config: { how: "${how}" }
    limits: { memory: "${memory:-1GiB}", call-time: "${call-time:-10m}" }
    inputs: [{ from: numbers, grouping: fields, by: [line] }]
  next: { use: probes/ticks, inputs: [{ from: offend, grouping: fields, by: [line] }] }
"#;

const SLEEPING: &str = r#"
name: sleep
plugins: { wasi: "${fixtures}/wasi" }
spouts:
  orders: { use: fixed-batch, config: { fields: { line: text }, rows: [[sleep 86400000]] } }
bolts:
  first: { use: wasi/obey, limits: { call-time: 100ms }, inputs: [{ from: orders }] }
  others: { use: wasi/obey, parallelism: 50, limits: { call-time: 10m }, inputs: [{ from: orders, grouping: all }] }
"#;

type Sign = fn(&Status) -> bool;

/// Each offence that a running topology can commit, and the sign that the host has had to stop it.
const FLOODS: [(&str, Sign); 9] = [
    ("grow-memory", |status| says(status, "memory quota")),
    ("emit-for-ever", |status| says(status, "memory quota")),
    ("flood-emits", |status| says(status, " quota") || status.count("offend", "emitted") >= 400_000),
    ("flood-state", |status| says(status, " quota")),
    ("flood-timers", |status| says(status, " quota")),
    ("flood-holds", |status| status.count("offend", "emitted") >= 50_000),
    ("flood-logs", |status| status.count("offend", "log_lines_left_out") >= 10_000),
    ("huge-keys", |status| status.count("next", "dead_letters") >= 20),
    ("huge-sub-keys", |status| says(status, "key") || status.count("offend", "dead_letters") >= 20),
];

/// Whether it waits or has halted for this reason.
fn says(status: &Status, reason: &str) -> bool {
    status.waiting().contains(reason) || status["reason"].as_str().is_some_and(|text| text.contains(reason))
}

fn neighbours(rogue_mib: u64, serve_flags: &[&str]) -> Neighbours {
    let server = Server::start_with(|serve| serve.args(["--grace", "1s"]).args(serve_flags));
    let neighbours = Neighbours::on(server, rogue_mib);
    neighbours.set_quota("--storage", "64MiB");
    neighbours.rogue.write("offending.yaml", OFFENDING);
    neighbours.rogue.write("hostile.wasm", crafted::fixture(&neighbours.rogue, "hostile"));
    neighbours
}

fn offend(rogue: &Client, how: &str) -> Invocation {
    rogue.deploy_file("offending.yaml").set("name", how).set("how", how).set("hostile", "hostile.wasm")
}

/// Deploys the hostile plugin as `craft` has altered it.
fn offend_with(rogue: &Client, name: &str, craft: impl FnOnce(&[u8]) -> Vec<u8>) -> Invocation {
    let plugin = rogue.write(&format!("{name}.wasm"), craft(&crafted::fixture(rogue, "hostile")));
    rogue.deploy_file("offending.yaml").set("name", name).set("how", "flood-holds").set("hostile", plugin.display())
}

#[test]
fn a_plugin_that_spins_before_it_runs_is_refused() {
    let neighbours = neighbours(128, &[]);
    let rogue = &neighbours.rogue;
    for (deploy, exit_code) in [
        (offend(rogue, "spin-in-describe"), 2),
        (offend(rogue, "spin-in-open"), 1),
        (offend_with(rogue, "spin-in-start", crafted::spinning_when_instantiated), 2),
    ] {
        deploy.set("call-time", "200ms").output().exits(exit_code).says(&["ran past its call time"]);
        neighbours.assert_unharmed("a refused deploy");
    }
    assert_eq!(neighbours.usage("topologies"), 0);
    neighbours.end();
}

#[test]
fn a_deploy_that_spins_for_as_long_as_it_may_holds_up_no_other_tenant() {
    for how in ["spin-in-describe", "spin-in-open"] {
        let neighbours = neighbours(128, &[]);
        // Compiled first, so that the CPU that is waited for is the plugin's own.
        offend(&neighbours.rogue, "flood-holds").args(["--dry-run"]).output().succeeds();
        let before = cpu_time(&neighbours.server);
        let deploys: Vec<_> = (0..8).map(|_| offend(&neighbours.rogue, how).spawn()).collect();
        let spun = || (cpu_time(&neighbours.server) - before).as_secs() >= 1;
        neighbours.server.wait_until("the plugin to spin", spun);
        neighbours.end();
        deploys.into_iter().for_each(|deploy| assert!(!deploy.finish().exit.success(), "{how} was deployed"));
    }
}

#[test]
fn fifty_spinning_and_fifty_sleeping_tasks_hold_up_no_other_tenant() {
    let neighbours = neighbours(256, &[]);
    let rogue = &neighbours.rogue;
    rogue.deploy(SLEEPING).output().succeeds();
    rogue.wait_for_status("sleep", "a sleeper to be stopped", |status| status.count("first", "dead_letters") == 1);
    offend(rogue, "spin-in-execute").set("tasks", 50).output().succeeds();
    neighbours.wait_for_cpu(1.0);
    for (topology, bolt) in [("sleep", "others"), ("spin-in-execute", "offend")] {
        assert_eq!(rogue.status(topology).counts(bolt, ["tasks", "executed", "restarts"]), [50, 0, 0]);
    }
    neighbours.end();
}

#[test]
fn each_flood_is_held_within_the_quotas_and_leaves_nothing_behind() {
    let neighbours = neighbours(128, &[]);
    let rogue = &neighbours.rogue;
    for (how, is_stopped) in FLOODS {
        offend(rogue, how).output().succeeds();
        rogue.wait_for_status(how, &format!("{how} to be stopped"), |status| {
            assert!(is_stopped(status) || status["status"] != "halted", "{how} halted: {}", status.0);
            is_stopped(status)
        });
        neighbours.assert_unharmed(how);
        rogue.ok(["kill", how, "--delete-state", "--grace", "1ms"]);
        let is_freed = || neighbours.usage("memory_bytes").as_u64().unwrap() < 8 << 20;
        rogue.wait_until(&format!("the memory of {how} to be given back"), is_freed);
    }
    neighbours.end();
}

/// Under a large quota, copies that are not counted outgrow the base.
#[test]
fn huge_keys_from_many_tasks_are_held_within_a_large_quota() {
    let neighbours = neighbours(512, &[]);
    neighbours.set_quota("--storage", "2GiB");
    offend(&neighbours.rogue, "huge-keys").set("tasks", 16).output().succeeds();
    neighbours
        .rogue
        .wait_for_status("huge-keys", "many dead letters", |status| status.count("next", "dead_letters") >= 500);
    neighbours.end();
}

#[test]
fn all_floods_at_once_are_held_within_the_quotas() {
    let neighbours = neighbours(128, &[]);
    let rogue = &neighbours.rogue;
    for (how, _) in FLOODS {
        offend(rogue, how).args(["--inactive"]).output().succeeds();
    }
    for activation in FLOODS.map(|(how, _)| rogue.arashi(["activate", how]).spawn()) {
        let ended = activation.finish();
        assert!(ended.exit.success() || ended.stderr.contains("memory quota"), "it did not start{ended}");
    }
    for (how, is_stopped) in FLOODS {
        let is_held = |status: &Status| is_stopped(status) || says(status, " quota") || status["status"] == "inactive";
        rogue.wait_for_status(how, &format!("{how} to be stopped"), is_held);
    }
    neighbours.end();
}

#[test]
fn tables_count_as_memory() {
    let neighbours = neighbours(128, &[]);
    let rogue = &neighbours.rogue;
    // One instance fits the quota, and sixteen do not.
    let deploy = offend_with(rogue, "tables", |plugin| crafted::growing_a_table(plugin, 64));
    deploy.clone().set("tasks", 1).output().succeeds();
    assert!(neighbours.usage("memory_bytes").as_u64().unwrap() >= 32 << 20);
    rogue.ok(["kill", "tables", "--delete-state", "--grace", "1ms"]);
    deploy.set("tasks", 16).output().exits(1).says(&["memory quota"]);
    neighbours.assert_unharmed("sixteen tables of 32 MiB");

    let ended = offend_with(rogue, "vast-table", |plugin| crafted::growing_a_table(plugin, 8192)).output();
    assert!(!ended.exit.success() && ended.stderr.contains("memory"), "a table of 4 GiB was not refused{ended}");
    neighbours.end();
}

#[test]
fn a_plugin_that_is_slow_to_compile_is_refused_and_others_compile_meanwhile() {
    let neighbours = neighbours(128, &["--compile-time", "5s"]);
    let deploy = offend_with(&neighbours.rogue, "slow", crafted::slow_to_compile).spawn();
    neighbours.server.wait_until("its upload", || neighbours.usage("stored_bytes").as_u64() > Some(10 << 20));
    let honest = &neighbours.honest;
    honest.client.write("probes.wasm", crafted::relabelled(&crafted::fixture(&honest.client, "probes"), "new"));
    honest.deploy(1).output().succeeds();
    assert!(!deploy.has_exited(), "the honest plugin waited for the slow one");
    deploy.finish().exits(2).says(&["compil", "5s"]);
    neighbours.end();
}
