-- One row for each sample: an item and repeat in a cell.
SELECT
    c.run_id, c.model, c.benchmark, c.pipeline, s.item_id, s.repeat, p.prompt, g.response,
    g.reasoning, g.finish_reason, e.status, e.answer, s.gold, s.score, d.metadata::JSON AS metadata,
    e.rule, s.valid, map_from_entries(s.scores) AS scores, s.detail::JSON AS detail, g.error,
    p.messages, g.option_logprobs, c.private
FROM (SELECT run_id, unnest(cells, recursive := true) FROM $manifest) c
JOIN $score s ON s.digest = c.score
JOIN $extract e ON e.digest = c.extract AND e.item_id = s.item_id AND e.repeat = s.repeat
JOIN $generate g ON g.digest = c.generate AND g.item_id = s.item_id AND g.repeat = s.repeat
JOIN $prompt p ON p.digest = c.prompt AND p.item_id = s.item_id
JOIN $dataset d ON d.digest = c.dataset AND d.item_id = s.item_id AND NOT d.is_shot
WHERE NOT s.excluded
