# Every line but `boom` comes out; what becomes of `boom` depends on the action.
#   printf 'before\nboom\nafter\n' | arashi run faulty.yaml --set action=spin
name: faulty
guarantee: ${guarantee:-at-least-once}
max-attempts: 3
timeout: 2s
plugins:
  faulty: .
spouts:
  lines: { use: stdin }
bolts:
  risky:
    use: faulty/misbehave
    limits: { memory: 32MiB, call-time: 500ms }
    config: { when: boom, action: "${action:-panic}" }
    inputs: [{ from: lines }]
  out:
    use: stdout
    inputs: [{ from: risky }]
