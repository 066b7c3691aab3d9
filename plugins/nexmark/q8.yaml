# New users: the people who joined and opened an auction within the same 10 seconds.
#   arashi run q8.yaml --set output=/tmp/q8.jsonl
name: nexmark-q8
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
        person: { type: "int?", from: Person.id }
        name: { type: "text?", from: Person.name }
        joined: { type: "timestamp?", from: Person.date_time }
        seller: { type: "int?", from: Auction.seller }
        listed: { type: "timestamp?", from: Auction.date_time }
pipelines:
  query:
    from: events
    parallelism: 2
    steps:
      - flat-map: { use: nexmark/deeds }
      - event-time: { field: at, lateness: 4s }
      - group-by: [person]
      - window: { length: 10s }
      - aggregate: { use: nexmark/new-sellers, fields: [joined_as], as: name }
      - project: [person, name, window_start]
bolts:
  out:
    use: file
    config: { path: "${output}" }
    inputs: [{ from: query }]
