-- One row for each run. Its state is running, complete or incomplete.
SELECT run_id, name, state, started_at, finished_at, draw, version, suite, kind, parent_run_id
FROM $manifest
