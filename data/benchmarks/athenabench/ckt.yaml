extends: athenabench-mini/ckt
rows: 3000
source:
  path: benchmark/athena-cti-ckt-3k.jsonl
  other_paths: [benchmark/athena-cti-mcq-3k.jsonl]
