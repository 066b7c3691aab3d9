# User sessions: how many bids each person made, until they paused for 10 seconds.
#   arashi run q11.yaml --set output=/tmp/q11.jsonl
name: nexmark-q11
plugins:
  nexmark: .
spouts:
  events:
    use: file
    parallelism: 2
    config:
      path: ["${events:-sample}/first.jsonl", "${events:-sample}/second.jsonl"]
      format: jsonl
      time-unit: ms
      fields:
        bidder: { type: "int?", from: Bid.bidder }
        at: { type: "timestamp?", from: Bid.date_time }
pipelines:
  query:
    from: events
    parallelism: 2
    steps:
      - filter-null: [bidder, at]
      - event-time: { field: at, lateness: 4s }
      - group-by: [bidder]
      - window: { gap: 10s }
      - aggregate: { use: nexmark/count, as: bids }
bolts:
  out:
    use: file
    config: { path: "${output}" }
    inputs: [{ from: query }]
