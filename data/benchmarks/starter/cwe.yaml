description: >-
  Flaws to map to a CWE id.
  Model-written; a demonstration, not a benchmark.
format: cwe
source: cwe.jsonl
rows: 8
