# One bolt sends each word down one of two named streams; a word always reaches the same task.
#   arashi run branching.yaml
name: branching
plugins:
  words: .
spouts:
  WordSpout:
    use: words/random-words
    parallelism: 2
    config:
      count: ${count:-5}
bolts:
  JudgeBolt:
    use: words/judge
    parallelism: 5
    inputs: [{ from: WordSpout, grouping: fields, by: [word] }]
  ShortWord:
    use: words/tag
    parallelism: 5
    inputs: [{ from: JudgeBolt, stream: ShortWord, grouping: fields, by: [word] }]
  LongWord:
    use: words/tag
    parallelism: 5
    inputs: [{ from: JudgeBolt, stream: LongWord, grouping: fields, by: [word] }]
  out:
    use: stdout
    inputs: [{ from: ShortWord }, { from: LongWord }]
