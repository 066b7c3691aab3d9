//! The commands that use a server, as a user types them.

mod access;
mod connecting;
mod deploying;
mod inspecting;
mod strangers;

use arashi_tests::*;

/// Counts the words of `play.txt`, and finishes.
const COUNT: &str = "name: counts
plugins: { words: '${plugins}/words' }
spouts:
  lines: { use: file, config: { path: play.txt } }
pipelines:
  counting:
    from: lines
    parallelism: 2
    steps:
      - each: { use: words/split, fields: [line] }
      - group-by: [word]
      - persistent-aggregate: { use: count, as: count, state: '${state:-totals}' }
queries:
  count:
    steps:
      - state-query: { state: '${state:-totals}', fields: [args], as: count }
      - project: [count]
";

/// Gives a number every 20 ms, for ever, and logs the ack of each.
const NUMBERS: &str = "name: numbers
guarantee: at-least-once
plugins: { probes: '${fixtures}/probes' }
spouts:
  numbers: { use: probes/numbers, config: { count: 1000000000, rows-per-call: 1, pause-millis: 20, listens: true } }
bolts:
  out: { use: discard, inputs: [{ from: numbers }] }
";

/// The admin of a tenant in which [`COUNT`] has finished.
fn counted(server: &Server) -> Client {
    let acme = server.tenant("acme", &[]);
    acme.write("play.txt", "to be or not to be\n");
    acme.deploy(COUNT).output().succeeds();
    acme.wait_until_it_is("counts", "finished");
    acme
}

/// Runs a command whose words are split at spaces.
#[track_caller]
fn typed(client: &Client, command: &str) -> Ended {
    client.arashi(command.split(' ')).output()
}

/// The lines of a command that must succeed, with one space between their columns.
#[track_caller]
fn shown(client: &Client, command: &str) -> Vec<String> {
    let stdout = typed(client, command).succeeds().stdout;
    stdout.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect()
}

#[track_caller]
fn assert_has(lines: &[String], start: &str) {
    assert!(lines.iter().any(|line| line.starts_with(start)), "no line starts with {start:?} in {lines:#?}");
}
