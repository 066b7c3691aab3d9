# Prints the length in bytes of each line.
#   echo hello | arashi run lengths.yaml
name: lengths
plugins:
  bare: .
spouts:
  lines: { use: stdin }
bolts:
  length: { use: bare/length, inputs: [{ from: lines }] }
  out: { use: stdout, inputs: [{ from: length }] }
