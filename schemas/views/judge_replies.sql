-- One row for each reply of a judge, as it came. `error` says why a reply was not used.
WITH c AS (SELECT run_id, unnest(cells, recursive := true) FROM $manifest)
SELECT
    c.run_id, c.model, c.benchmark, c.pipeline, k.item_id, k.repeat, k.called_model AS judge,
    k.response, k.reasoning, k.finish_reason, k.error, k.response_key
FROM (SELECT *, unnest(calls) AS call_digest FROM c) c JOIN $calls k ON k.digest = c.call_digest
WHERE k.role = 'judge'
