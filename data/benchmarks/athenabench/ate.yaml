extends: athenabench-mini/ate
rows: 500
source:
  path: benchmark/athena-cti-ate.jsonl
