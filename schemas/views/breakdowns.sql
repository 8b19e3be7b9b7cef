-- One row for each cell, metric and value of a metadata column named in `aggregate.by`.
SELECT
    run_id, model, family, benchmark, pipeline, slice_by, slice, metric, is_primary,
    higher_is_better, value, ci_low, ci_high, baseline, n_samples, n_counted, n_answered,
    n_errors, reliable, pass_verdict, n_clusters, n_not_asked, weighted_by
FROM $results
WHERE slice_by IS NOT NULL
