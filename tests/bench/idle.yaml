# Three plugin tasks, one with state. After ten tuples the spout finds nothing, and looks again once a second.
name: ${name}
plugins:
  probes: ${probes}
spouts:
  numbers: { use: probes/numbers, config: { count: 10, stays-open: true } }
bolts:
  pass: { use: probes/dawdle, inputs: [{ from: numbers }] }
  tally: { use: probes/tally, inputs: [{ from: pass }] }
