extends: athenabench-mini/taa
rows: 100
source:
  path: benchmark/athena-cti-taa.jsonl
