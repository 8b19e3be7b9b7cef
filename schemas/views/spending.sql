-- One row for each attempt that this store has ever made, whether or not a finished run lists it.
-- `paid_by` is a run's id, or the command that asked outside a run. `load` is in `loads`.
-- `most_cost_usd` is the worst case of an attempt that may have been billed an unknown sum.
WITH tried AS (SELECT *, unnest(attempts) AS a FROM $responses)
SELECT
    nullif(split_part(asked_by, '/', 1), '') AS paid_by, request ->> 'model' AS called_model,
    served_model, a.started_at, a.outcome, a.input_tokens, a.cached_tokens, a.output_tokens,
    a.reasoning_tokens, a.cost_usd, response_key, a.most_cost_usd
FROM tried
