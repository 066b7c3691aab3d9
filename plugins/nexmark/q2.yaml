# Selection: the bids for every 123rd auction.
#   arashi run q2.yaml --set output=/tmp/q2.jsonl
name: nexmark-q2
plugins:
  nexmark: .
spouts:
  events:
    use: file
    parallelism: 2
    config:
      path: ["${events:-sample}/first.jsonl", "${events:-sample}/second.jsonl"]
      format: jsonl
      fields:
        auction: { type: "int?", from: Bid.auction }
        price: { type: "int?", from: Bid.price }
pipelines:
  query:
    from: events
    parallelism: 2
    steps:
      - flat-map: { use: nexmark/select }
bolts:
  out:
    use: file
    config: { path: "${output}" }
    inputs: [{ from: query }]
