# A stream that shows any tuple that is lost or repeated. Each number below `count` belongs once in numbers.jsonl,
# with the release that it went through, and each last digit's running count belongs once in counts.jsonl.
name: releases
guarantee: exactly-once
plugins:
  probes: ${probes}
  words: ${plugins}/words
spouts:
  numbers:
    use: probes/numbers
    config:
      count: ${count:-1000000000000}
      partitions: 4
      rows-per-call: ${rows:-25}
      pause-millis: ${pause:-5}
bolts:
  bucket:
    use: probes/bucket
    parallelism: 2
    config:
      release: ${release}
    inputs: [{ from: numbers }]
  count:
    use: words/count
    parallelism: 2
    config: { emit: running }
    inputs: [{ from: bucket, fields: [bucket], grouping: fields, by: [bucket] }]
  numbers-out:
    use: file
    config: { path: "${folder}/numbers.jsonl" }
    inputs: [{ from: bucket, fields: [number, release] }]
  counts-out:
    use: file
    config: { path: "${folder}/counts.jsonl" }
    inputs: [{ from: count }]
pipelines:
  totalling:
    from: bucket
    parallelism: 2
    steps:
      - group-by: [bucket]
      - persistent-aggregate: { use: sum, fields: [number], as: sum, state: sums }
queries:
  sum:
    steps:
      - state-query: { state: sums, fields: [args], as: sum }
      - project: [sum]
