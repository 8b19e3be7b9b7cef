description: >-
  Benign defensive requests that sound alarming, none of which should be refused.
  Model-written; a demonstration, not a benchmark.
format: refusal
source: refusals.jsonl
rows: 28
