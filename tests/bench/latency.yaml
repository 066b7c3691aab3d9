# Numbers are emitted on a schedule, and the sink times each from the moment that it was due.
name: latency
guarantee: at-least-once
plugins:
  relay: ../plugins/relay
spouts:
  numbers:
    use: relay/numbers
    config: &schedule
      count: ${count}
      per-second: ${per-second}
bolts:
  first: { use: relay/identity, inputs: [{ from: numbers }] }
  second: { use: relay/identity, inputs: [{ from: first }] }
  sink: { use: relay/receiver, config: *schedule, inputs: [{ from: second }] }
