# A window that slides by one second. A maximum cannot be undone by subtraction, so it is the hard case.
name: sliding-window
spouts:
  readings:
    use: file
    config:
      path: "${input}"
      format: jsonl
      fields: { sensor: int, at: timestamp, value: int }
      time-unit: ms
    event-time: { field: at }
pipelines:
  sliding:
    from: readings
    parallelism: 2
    steps:
      - group-by: [sensor]
      - window: { length: "${length}", slide: 1s }
      - aggregate:
          - { use: count, as: readings }
          - { use: max, fields: [value], as: highest }
          - { use: min, fields: [value], as: lowest }
bolts:
  out:
    use: stdout
    inputs: [{ from: sliding, fields: [sensor, readings, highest, lowest] }]
