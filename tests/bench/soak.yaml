# Words are appended to a file, pass a bolt for each way that a plugin can go wrong, and are counted twice.
name: soak
guarantee: exactly-once
plugins:
  faulty: ../../plugins/faulty
  words: ${words}
spouts:
  lines:
    use: file
    config: { path: "${folder}/words.txt", follow: "${follow}" }
bolts:
  panic: { use: faulty/misbehave, config: { when: "!panic", action: panic }, inputs: [{ from: lines }] }
  recurse: { use: faulty/misbehave, config: { when: "!recurse", action: recurse }, inputs: [{ from: panic }] }
  fail: { use: faulty/misbehave, config: { when: "!fail", action: fail }, inputs: [{ from: recurse }] }
  flood: { use: faulty/misbehave, config: { when: "!flood", action: flood }, inputs: [{ from: fail }] }
  leak: { use: faulty/misbehave, config: { when: "!leak", action: leak }, inputs: [{ from: flood }] }
  grow:
    use: faulty/misbehave
    limits: { memory: 8MiB }
    config: { when: "!grow", action: grow }
    inputs: [{ from: leak }]
  spin:
    use: faulty/misbehave
    limits: { call-time: 50ms }
    config: { when: "!spin", action: spin }
    inputs: [{ from: grow }]
  count:
    use: words/count
    parallelism: ${tasks}
    inputs: [{ from: spin, fields: [line], grouping: fields, by: [line] }]
  counts-out:
    use: file
    config: { path: "${folder}/counts.jsonl" }
    inputs: [{ from: count }]
  windows-out:
    use: file
    config: { path: "${folder}/windows.jsonl" }
    inputs: [{ from: recent, fields: [line, count] }]
pipelines:
  recent:
    from: spin
    parallelism: ${tasks}
    steps:
      - group-by: [line]
      - window: { length: 20s }
      - aggregate: { use: count, as: count }
