extends: athenabench-mini/vsp
rows: 2000
source:
  path: benchmark/athena-cti-vsp.jsonl
