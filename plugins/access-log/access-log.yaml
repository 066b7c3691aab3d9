# Follows an nginx access log, and keeps each route's traffic by the minute in PostgreSQL. See README.md.
name: access-log
plugins:
  access-log: .
spouts:
  lines:
    use: file
    config:
      path: ${log:-access.log}
      follow: true
bolts:
  requests:
    use: access-log/parse
    inputs: [{ from: lines }]
    # Each of nginx's workers may buffer its lines, so they are not quite in order.
    event-time: { field: at, lateness: 10s }
  table:
    use: postgres
    config:
      url: ${database}
      password: ${secret:database-password}
      table: route_minutes
      columns: { window_start: minute }
      key: [route, window_start]
    inputs: [{ from: minutes, fields: [route, window_start, requests, failures, mean_ms, max_ms] }]
  too-late:
    use: stdout
    inputs: [{ from: minutes, stream: late }]
pipelines:
  minutes:
    from: requests
    steps:
      - group-by: [route]
      - window: { length: 1m }
      - aggregate:
          - { use: count, as: requests }
          - { use: sum, fields: [failed], as: failures }
          - { use: average, fields: [millis], as: mean_ms }
          - { use: max, fields: [millis], as: max_ms }
  remembering:
    from: minutes
    steps:
      - partition-by: [route]
      - partition-persist:
          state: last-minute
          fields: [window_start, requests, failures, mean_ms, max_ms]
          expiry: 1d
queries:
  last-minute:
    steps:
      - state-query: { state: last-minute, fields: [args], as: traffic }
      - project: [traffic]
