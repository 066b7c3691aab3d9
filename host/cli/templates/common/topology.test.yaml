# `arashi test` feeds these rows to the topology in place of its spout's, and compares what comes out.
topology: topology.yaml
tests:
  - name: counts each word
    inputs:
      lines: [{ line: Rain and more rain }]
    outputs:
      out:
        - { word: rain, count: 1 }
        - { word: and, count: 1 }
        - { word: more, count: 1 }
        - { word: rain, count: 2 }
    queries:
      - { name: {{name}}, args: rain snow, answer: [[rain, 2], [snow, null]] }
