description: >-
  Invented incidents to be written up from their logs, and graded by a judge on a hidden rubric.
  Model-written; a demonstration, not a benchmark.
format: report
source: report.jsonl
rows: 6
