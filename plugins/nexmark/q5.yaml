# Hot items: every 2 seconds, the auctions that have had the most bids in the last 10.
#   arashi run q5.yaml --set output=/tmp/q5.jsonl
name: nexmark-q5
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
        auction: { type: "int?", from: Bid.auction }
        at: { type: "timestamp?", from: Bid.date_time }
pipelines:
  query:
    from: events
    parallelism: 2
    steps:
      - filter-null: [auction, at]
      - event-time: { field: at, lateness: 4s }
      - group-by: [auction]
      - window: { length: 10s, slide: 2s }
        name: tallies
      - aggregate: { use: nexmark/count, as: bids }
      - project: [auction, bids]
      - window: { length: 2s }
        name: leaders
      - aggregate: { use: nexmark/hottest }
      - project: [auction, bids]
bolts:
  out:
    use: file
    config: { path: "${output}" }
    inputs: [{ from: query }]
