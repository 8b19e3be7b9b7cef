-- One row for each run. Its state is running, complete or incomplete. One that is `waiting` is
-- incomplete because it left a batch running, which the same command collects.
SELECT
    run_id, name, state, started_at, finished_at, draw, version, suite, kind, parent_run_id,
    CASE WHEN state = 'incomplete' THEN coalesce(list_contains(
        json_extract_string(record, '$$.cells[*].artifacts.generate.facts.stopped_by'), 'batch'
    ), false) ELSE false END AS waiting
FROM $manifest
