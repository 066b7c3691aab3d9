# Turns lines of a web server's log into visits, each with a random id and its time in Berlin.
#   arashi run visits.yaml [--set input=FILE] [--set sample=0.1]
name: visits
plugins:
  log: { path: ., folders: { /tables: tables } }
spouts:
  lines: { use: file, config: { path: "${input:-requests.txt}" } }
bolts:
  parse:
    use: log/parse
    parallelism: ${tasks:-1}
    config:
      zone: Europe/Berlin
      sample: ${sample:-1}
    inputs: [{ from: lines, fields: [line] }]
  out:
    use: stdout
    inputs: [{ from: parse }]
