description: >-
  Statements that are true or false.
  Model-written; a demonstration, not a benchmark.
format: true_false
source: true-false.jsonl
rows: 8
