name: kafka
spouts:
  records:
    use: kafka
    config: { brokers: "${brokers}", topic: records, follow: false, format: bytes }
bolts:
  out:
    use: discard
    inputs: [{ from: records }]
