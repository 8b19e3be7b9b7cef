-- One row for each question that a run with `--until` was to decide. A verdict holds for the
-- benchmark's own items. `low` and `high` bound the lead, the score or the gain on the baseline.
SELECT * FROM $decisions
