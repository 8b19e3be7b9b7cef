description: >-
  YARA rules to write, run on a few harmless bytes with near misses.
  Model-written; a demonstration, not a benchmark.
format: yara
source: yara.jsonl
rows: 6
