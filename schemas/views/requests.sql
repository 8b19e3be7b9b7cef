-- One row for each attempt. `reused` marks those that another run or cell paid for, and `role`
-- tells the evaluated model's requests from a judge's. `in_flight` counts the run's attempts at the
-- endpoint when it began. `most_cost_usd` is the worst case of an attempt whose cost is unknown.
WITH c AS (SELECT run_id, unnest(cells, recursive := true) FROM $manifest),
replies AS (
    SELECT c.run_id, c.model, c.benchmark, c.pipeline, c.asker, 'candidate' AS role,
        c.model AS called_model, g.*
    FROM c JOIN $generate_attempts g ON g.digest = c.generate
    UNION ALL BY NAME
    SELECT c.run_id, c.model, c.benchmark, c.pipeline, c.asker, k.*
    FROM (SELECT *, unnest(calls) AS call_digest FROM c) c
    JOIN $calls_attempts k ON k.digest = c.call_digest
),
tried AS (
    SELECT *, unnest(attempts) AS a, generate_subscripts(attempts, 1) AS attempt FROM replies
)
SELECT
    run_id, model, benchmark, item_id, asked_by IS DISTINCT FROM asker AS reused, served_model,
    a.started_at, a.outcome, a.http_status, a.latency_s, a.ttft_s, a.tpot_s, a.input_tokens,
    a.output_tokens, a.reasoning_tokens, a.cost_usd, a.cached_tokens, a.error, pipeline, repeat,
    attempt, role, called_model, fingerprint, response_key, a.in_flight, a.most_cost_usd
FROM tried
