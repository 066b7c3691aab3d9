# Raises an alert when a card breaks its plan's rule within ten minutes of event time.
# A lookup sees what has been committed, so the first run only loads the rules.
#   arashi run fraud.yaml --data-dir /tmp/fraud < /dev/null
#   arashi run fraud.yaml --data-dir /tmp/fraud < payments.jsonl
name: fraud
plugins:
  fraud: .
spouts:
  rule-changes:
    use: file
    config:
      path: ${rules:-rules.jsonl}
      format: jsonl
      fields: { plan: text, max_payments: int, max_cents: int }
  payments:
    use: stdin
    config:
      format: jsonl
      fields: { at: timestamp, card: text, plan: text, cents: int }
    event-time: { field: at, lateness: 1m }
pipelines:
  keep-rules:
    from: rule-changes
    steps:
      - partition-by: [plan]
      - partition-persist: { state: rules, fields: [max_payments, max_cents] }
bolts:
  screen:
    use: fraud/screen
    parallelism: 4
    window: { length: 10m, slide: 1m }
    inputs: [{ from: payments, grouping: fields, by: [card] }]
  alerts:
    use: stdout
    inputs: [{ from: screen }]
  too-late:
    use: stdout
    inputs: [{ from: screen, stream: late }]
