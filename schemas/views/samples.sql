-- One row for each sample: an item and repeat in a cell. `asked` is false if the run stopped before
-- the model or its judge was asked. Such a sample has no score, whatever its `status`.
SELECT
    c.run_id, c.model, c.benchmark, c.pipeline, s.item_id, s.repeat, p.prompt, g.response,
    g.reasoning, g.finish_reason, e.status, e.answer, s.gold,
    CASE WHEN g.was_sent THEN s.score END AS score, d.metadata::JSON AS metadata,
    e.rule, s.valid, CASE WHEN g.was_sent THEN map_from_entries(s.scores) END AS scores,
    s.detail::JSON AS detail, g.error, p.messages, g.option_logprobs, c.private,
    g.was_sent AND e.rule IS DISTINCT FROM 'judge-not-asked'
        AND (s.score IS NOT NULL OR (s.detail ->> 'not_asked') IS NULL) AS asked,
    g.tool_calls, p.tools::JSON AS tools, d.question, c.run_name
FROM (SELECT run_id, name AS run_name, unnest(cells, recursive := true) FROM $manifest) c
JOIN $score s ON s.digest = c.score
JOIN $extract e ON e.digest = c.extract AND e.item_id = s.item_id AND e.repeat = s.repeat
-- A row that imported files lack has no request, and counts as an error.
JOIN (SELECT *, outcome <> 'not_asked' OR response_key IS NULL AS was_sent FROM $generate) g
    ON g.digest = c.generate AND g.item_id = s.item_id AND g.repeat = s.repeat
JOIN $prompt p ON p.digest = c.prompt AND p.item_id = s.item_id
JOIN $dataset d ON d.digest = c.dataset AND d.item_id = s.item_id AND NOT d.is_shot
WHERE NOT s.excluded
