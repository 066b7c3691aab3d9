# One task splits a file, and the host counts the words.
name: split
plugins:
  words: ${plugin}
spouts:
  lines: { use: file, config: { path: "${input}" } }
pipelines:
  counting:
    from: lines
    steps:
      - flat-map: { use: words/split, fields: [line] }
      - group-by: [word]
      - persistent-aggregate: { state: counts, use: count, as: count }
queries:
  counts:
    timeout: 1m
    steps: [{ state-scan: { state: counts } }, { project: [word, count] }]
