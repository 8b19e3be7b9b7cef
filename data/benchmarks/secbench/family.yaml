format: multi_choice
citation: SecBench, github.com/secbench-git/SecBench
licence:
  name: none stated
  limits: Its authors state no licence, and so no right to redistribute it.
  shareable: false
source:
  repo: secbench-git/SecBench
  commit: 3a148abb6383c8e6be7863dd5c65b57ee2d59436
  path: data/MCQs_2730.jsonl
  sha256: 47bd5abf97182bf1bb673051d8b7af41b36da5a5f38b7ecec2a0e03169f7bc2d
columns: {options: answers, answer: label}
# No code was released. The assumptions are those of a published audit, which shows four options
# even where an item has five.
pipelines:
  native:
    documented:
      score.method: exact
    assumed:
      prompt.template: |-
        Reply with the correct letter or letters, and nothing else.

        {{ question }}
        A. {{ A }}
        B. {{ B }}
        C. {{ C }}
        D. {{ D }}
        Answer:
      prompt.system: null
      prompt.shots: 0
      generate.chat_template: true
      generate.temperature: 0
      generate.max_tokens: 16
      generate.stop: []
      extract.method: secbench
      aggregate.denominator: all
