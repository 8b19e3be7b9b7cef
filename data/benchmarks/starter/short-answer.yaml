description: >-
  Short answers with required elements, in English and Chinese.
  Model-written; a demonstration, not a benchmark.
format: short_answer
source: short-answer.jsonl
rows: 8
