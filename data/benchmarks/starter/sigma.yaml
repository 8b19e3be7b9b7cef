description: >-
  Sigma rules to write, run on invented events with benign near misses.
  Model-written; a demonstration, not a benchmark.
format: sigma
source: sigma.jsonl
rows: 7
