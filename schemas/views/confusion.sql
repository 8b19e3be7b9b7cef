-- One row for each gold and answer that occur together in a cell in the format `label`. `n` counts
-- samples, and `answer` is null for the unanswered ones.
FROM $confusion
