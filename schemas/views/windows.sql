-- One row for each window of production logs that `monitor` has read, and one more for each user
-- group in it. `user_group` is null for all users together.
SELECT
    monitor, started_at, finished_at, user_group, n_requests, n_responses, n_refused, n_rated,
    n_rated_bad, latency_p50_s, latency_p95_s, response_chars_p50, tokens_per_request,
    cost_per_request_usd, served_model, fingerprint
FROM $windows
