# Counts the words of a file, in JavaScript.
#   arashi run word-count.yaml --set input=FILE
name: word-count-js
plugins:
  words: .
spouts:
  lines: { use: file, config: { path: "${input}" } }
bolts:
  split:
    use: words/split
    parallelism: ${tasks:-2}
    inputs: [{ from: lines }]
  count:
    use: words/count
    parallelism: ${tasks:-2}
    config: { emit: totals }
    inputs: [{ from: split, grouping: fields, by: [word] }]
  out:
    use: stdout
    inputs: [{ from: count }]
