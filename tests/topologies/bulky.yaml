# Each cycle counts the same 80,000 numbers again, so every commit is too large for one message of NATS.
name: bulky
plugins:
  words: ${plugins}/words
  probes: ${fixtures}/probes
spouts:
  cycles:
    use: fixed-batch
    config: { fields: { line: text }, rows: [[again]], cycles: "${cycles}" }
bolts:
  numbers: { use: probes/fan-out, config: { copies: 80000 }, inputs: [{ from: cycles }] }
  count:
    use: words/count
    inputs: [{ from: numbers, fields: [line], grouping: fields, by: [line] }]
queries:
  words:
    steps:
      - flat-map: { use: words/split, fields: [args] }
      - state-query: { state: count/count, fields: [word], as: count }
      - filter-null: [count]
