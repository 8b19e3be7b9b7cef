-- One row for each sample, criterion and judge. `value` is what the whole panel makes of it.
WITH c AS (SELECT run_id, unnest(cells, recursive := true) FROM $manifest),
lines AS (
    SELECT c.run_id, c.model, c.benchmark, c.pipeline, s.item_id, s.repeat,
        unnest(json_extract(s.detail, '$$.verdicts[*]')) AS line
    FROM c JOIN $score s ON s.digest = c.score
    WHERE contains(s.detail, '"verdicts"')
)
SELECT
    run_id, model, benchmark, pipeline, item_id, repeat, line ->> 'id' AS criterion_id,
    line ->> 'criterion' AS criterion, line ->> 'dimension' AS dimension,
    (line ->> 'weight')::DOUBLE AS weight, (line ->> 'value')::DOUBLE AS value,
    vote ->> 'judge' AS judge, vote ->> 'verdict' AS verdict, vote ->> 'quote' AS quote,
    vote ->> 'reason' AS reason, vote ->> 'error' AS error
FROM (SELECT *, unnest(json_extract(line, '$$.votes[*]')) AS vote FROM lines)
