# yaml-language-server: $schema=arashi-sdk/topology.schema.json
#
# Counts the words of sample.txt, or of another file with --set input=FILE.
name: {{name}}-from-file
plugins:
  words: .
spouts:
  lines:
    use: file
    config: { path: "${input:-sample.txt}" }
bolts:
  split:
    use: words/split
    inputs: [{ from: lines }]
  count:
    use: words/count
    inputs: [{ from: split, grouping: fields, by: [word] }]
  out:
    use: stdout
    inputs: [{ from: count }]
