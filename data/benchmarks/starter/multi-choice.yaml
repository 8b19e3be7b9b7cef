description: >-
  Questions with several right options.
  Model-written; a demonstration, not a benchmark.
format: multi_choice
source: multi-choice.jsonl
rows: 8
