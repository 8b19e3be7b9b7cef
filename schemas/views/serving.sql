-- One row for each cell: timings, lengths, failures and cost. Reused responses keep their own
-- figures, and count in `cost_usd` but not in `spent_usd`. `in_flight_*` is the load under which the
-- timings were taken. The run's attempts of unknown cost may have added `most_unknown_cost_usd`.
SELECT
    run_id, model, benchmark, pipeline, served_model, fingerprint, n_samples, n_requests,
    n_reused, n_retries, n_failed_attempts, n_errors, n_refused, latency_p50_s, latency_p95_s,
    ttft_p50_s, ttft_p95_s, tpot_p50_s, tpot_p95_s, input_tokens, input_tokens_p50,
    input_tokens_p95, input_tokens_max, output_tokens, output_tokens_p50, output_tokens_p95,
    output_tokens_max, reasoning_tokens, response_chars_p50, response_chars_p95, cost_usd,
    spent_usd, cost_per_correct_usd, in_flight_p50, in_flight_max, n_unknown_cost,
    most_unknown_cost_usd
FROM $results
WHERE slice_by IS NULL AND is_primary
