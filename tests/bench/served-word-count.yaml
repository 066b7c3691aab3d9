# The word count as a server runs it, into a file.
name: ${name:-word-count}
plugins:
  words: ../../plugins/words
spouts:
  lines: { use: file, config: { path: "${input}" } }
bolts:
  split:
    use: words/split
    parallelism: 2
    inputs: [{ from: lines, fields: [line] }]
  count:
    use: words/count
    parallelism: 2
    config: { emit: totals }
    inputs: [{ from: split, grouping: fields, by: [word] }]
  out:
    use: file
    config: { path: "${output}" }
    inputs: [{ from: count }]
