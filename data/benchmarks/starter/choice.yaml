description: >-
  Questions on defensive security with one right option.
  Model-written; a demonstration, not a benchmark.
format: choice
source: choice.jsonl
rows: 24
