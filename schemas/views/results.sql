-- One row for each cell and metric. Proportions are fractions. Where `n_not_asked` is over 0,
-- the score is partial: it is over the other samples.
SELECT
    run_id, model, family, benchmark, pipeline, format, metric, is_primary, higher_is_better,
    is_fraction, value, ci_low, ci_high, ci_method, range_low, range_high, baseline,
    baseline_answer, n_samples, n_counted, n_answered, n_refused, n_truncated, n_empty,
    n_ambiguous, n_no_answer, n_errors, n_unscored, n_excluded, reliable, pass_verdict, note,
    n_reused, oldest_response_at, cost_usd, cost_per_correct_usd, n_clusters,
    range_low_by, range_high_by, baseline_verdict, baseline_p_value, is_mixed, n_not_asked,
    n_unknown_cost, most_unknown_cost_usd, weighted_by
FROM $results
WHERE slice_by IS NULL
