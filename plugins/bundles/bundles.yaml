# Gathers lines into bundles. If a bundle is lost, each of its lines is replayed.
#   seq 10 | arashi run bundles.yaml
name: bundles
guarantee: at-least-once
plugins:
  bundles: .
spouts:
  lines: { use: stdin }
bolts:
  bundle:
    use: bundles/bundle
    tick: ${tick:-5s}   # shorter than the timeout, which is 30s
    config:
      size: ${size:-4}
    inputs: [{ from: lines }]
  out:
    use: stdout
    inputs: [{ from: bundle }]
