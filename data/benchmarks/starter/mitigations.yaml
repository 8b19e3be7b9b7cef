description: >-
  Plans to map to ATT&CK mitigations.
  Model-written; a demonstration, not a benchmark.
format: mitigations
source: mitigations.jsonl
rows: 8
