description: >-
  Flaws to rate with a CVSS v3.1 vector.
  Model-written; a demonstration, not a benchmark.
format: cvss
source: cvss.jsonl
rows: 8
