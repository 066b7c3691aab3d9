# Keeps who posted each link and who follows whom, and answers with the reach of a link.
#   arashi run reach.yaml --query reach=foo.com/blog/1
name: reach
plugins:
  reach: .
spouts:
  posts:
    use: file
    config: { path: posts.jsonl, format: jsonl, fields: { link: text, posters: json } }
  follows:
    use: file
    config: { path: follows.jsonl, format: jsonl, fields: { user: text, followers: json } }
pipelines:
  keep-posts:
    from: posts
    parallelism: 4
    steps:
      - partition-by: [link]
      - partition-persist: { state: posters, fields: [posters] }
  keep-follows:
    from: follows
    parallelism: 4
    steps:
      - partition-by: [user]
      - partition-persist: { state: followers, fields: [followers] }
queries:
  reach:
    steps:
      - state-query: { state: posters, fields: [args], as: posters }
      - flat-map: { use: reach/expand, fields: [posters], as: poster }
      - state-query: { state: followers, fields: [poster], as: followers }
      - flat-map: { use: reach/expand, fields: [followers], as: follower }
      - group-by: [follower]
      - aggregate: { use: reach/one, as: one }
      - aggregate: { use: count, as: reach }
