-- One row for each cell and pipeline field. A value that is not text is written as JSON.
SELECT run_id, model, benchmark, pipeline, field, value, origin, note
FROM $settings
