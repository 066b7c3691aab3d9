# yaml-language-server: $schema=arashi-sdk/topology.schema.json
#
# Counts words. Its sample input is written here, so that it runs on a server as it does on this machine.
name: {{name}}
plugins:
  words: .
spouts:
  lines:
    use: fixed-batch
    config:
      fields: { line: text }
      rows:
        - [The wind and the rain]
        - [The calm]
bolts:
  split:
    use: words/split
    config: { min-length: 1 }
    inputs: [{ from: lines }]
  count:
    use: words/count
    inputs: [{ from: split, grouping: fields, by: [word] }]
  out:
    use: stdout
    inputs: [{ from: count }]
queries:
  # How often each word of the request has been seen.
  {{name}}:
    steps:
      - flat-map: { use: words/split, fields: [args] }
      - state-query: { state: count/total, fields: [word], as: count }
