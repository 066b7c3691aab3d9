# Fifty tasks, each of which gets one tuple and never returns from it.
name: spinning
plugins:
  faulty: ../../plugins/faulty
spouts:
  order: { use: fixed-batch, config: { fields: { line: text }, rows: [[spin]] } }
bolts:
  spin:
    use: faulty/misbehave
    parallelism: 50
    config: { when: spin, action: spin }
    limits: { call-time: 10m }
    inputs: [{ from: order, grouping: all }]
