//! What a plugin gets through WASI, and how its waiting is counted.

use arashi_tests::{Invocation, Scratch};

fn obey(scratch: &Scratch, call_time: &str) -> Invocation {
    let topology = r#"
name: obedient
max-attempts: 1
plugins: { wasi: "${fixtures}/wasi" }
spouts:
  orders: { use: stdin }
bolts:
  obey: { use: wasi/obey, limits: { call-time: "${call-time}" }, inputs: [{ from: orders }] }
  out: { use: stdout, inputs: [{ from: obey }] }
"#;
    scratch.run(topology).set("call-time", call_time).dead_letters()
}

#[test]
fn wasi_gives_no_environment_folder_or_socket() {
    let ended = obey(&Scratch::new(), "5s").env("SECRET", "mine").feed("surroundings\nsocket\n").succeeds();
    assert_eq!(ended.rows().texts("line"), ["[] [] []", "access-denied"]);
}

#[test]
fn what_a_plugin_prints_goes_to_its_log_as_text() {
    let ended = obey(&Scratch::new(), "5s").feed("print hello \x1b[2J\n").succeeds().says(&["obey", "hello"]);
    assert_eq!(ended.rows().texts("line"), ["print hello \x1b[2J"]);
    assert!(!ended.stderr.contains('\x1b'), "{ended}");
}

#[test]
fn a_plugin_may_sleep_but_not_past_its_call_time_and_may_not_exit() {
    let scratch = Scratch::new();
    let ended = obey(&scratch, "200ms").feed("sleep 30\nsleep 3600000\nexit\nsleep 1\n").exits(3);
    assert_eq!(ended.rows().texts("line"), ["sleep 30", "sleep 1"]);
    let reasons = scratch.dead_letters().texts("reason");
    assert_eq!(reasons.len(), 2, "{reasons:?}");
    assert!(reasons[0].contains("`wasi/obey` ran past its call time of 200ms"), "{reasons:?}");
    assert!(reasons[1].contains("`wasi/obey` exited with status 1"), "{reasons:?}");
}
