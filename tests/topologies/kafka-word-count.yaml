# Counts the words of one topic, and writes each new count to another.
name: kafka-word-count
plugins:
  words: ${plugins}/words
spouts:
  lines: { use: kafka, parallelism: 3, config: { brokers: "${kafka}", topic: "${input}" } }
bolts:
  split:
    use: words/split
    parallelism: 3
    inputs: [{ from: lines, fields: [line] }]
  count:
    use: words/count
    parallelism: 6
    inputs: [{ from: split, grouping: fields, by: [word] }]
  out:
    use: kafka
    parallelism: 3
    config: { brokers: "${kafka}", topic: "${output}" }
    inputs: [{ from: count }]
queries:
  words:
    steps:
      - flat-map: { use: words/split, fields: [args] }
      - state-query: { state: count/count, fields: [word], as: count }
      - filter-null: [count]
