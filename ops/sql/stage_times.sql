-- Where do the time and the money go, by kind of stage?
SELECT
    stage_kind,
    count(*) AS stages,
    percentile_disc(0.5) WITHIN GROUP (ORDER BY queued_ms) AS median_queued_ms,
    percentile_disc(0.5) WITHIN GROUP (ORDER BY duration_ms) AS median_ms,
    percentile_disc(0.95) WITHIN GROUP (ORDER BY duration_ms) AS p95_ms,
    sum(cost_usd) AS known_cost_usd
FROM analytics.stage_timings
WHERE status = 'completed' AND NOT reused
GROUP BY stage_kind
ORDER BY known_cost_usd DESC NULLS LAST, stage_kind;
