extends: athenabench-mini/rcm
rows: 2000
source:
  path: benchmark/athena-cti-rcm.jsonl
