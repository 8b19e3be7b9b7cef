extends: athenabench-mini/rms
rows: 500
source:
  path: benchmark/athena-cti-rms.jsonl
