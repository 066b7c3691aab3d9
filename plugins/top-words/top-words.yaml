# For each minute of event time, the most used words of the last few minutes.
#   arashi run top-words.yaml
name: top-words
plugins:
  top-words: .
  words: ../words
spouts:
  posts:
    use: file
    config: { path: "${input:-posts.jsonl}", format: jsonl, fields: { at: timestamp, text: text } }
    event-time: { field: at, lateness: 10s }
bolts:
  split:
    use: words/split
    parallelism: 2
    inputs: [{ from: posts, fields: [text] }]
  count:
    use: top-words/rolling-count
    parallelism: 4
    config:
      slot-seconds: 60
      slots: ${minutes:-2}
    inputs: [{ from: split, grouping: fields, by: [word] }]
  out:
    use: stdout
    inputs: [{ from: ranks }]
pipelines:
  ranks:
    from: count
    steps:
      - group-by: [until]
      - window: { length: 1m }
      - aggregate:
          use: top-words/ranking
          config:
            n: ${n:-3}
      - project: [until, rank, word, count]
