description: >-
  Behaviour to map to ATT&CK techniques.
  Model-written; a demonstration, not a benchmark.
format: techniques
source: techniques.jsonl
rows: 8
