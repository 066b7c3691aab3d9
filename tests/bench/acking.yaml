# A spout that hears of every tuple, an identity bolt and a sink.
name: acking
guarantee: at-least-once
plugins:
  relay: ../plugins/relay
spouts:
  numbers:
    use: relay/numbers
    config: &numbers
      count: ${count}
bolts:
  identity: { use: relay/identity, inputs: [{ from: numbers }] }
  sink: { use: relay/receiver, config: *numbers, inputs: [{ from: identity }] }
