-- Why do jobs fail, where, and what had they cost by then?
SELECT
    error_code,
    failed_stage,
    count(*) AS jobs,
    sum(settled_usd) AS settled_usd,
    sum(held_usd) AS held_usd,
    sum(unpriced_calls) AS unpriced_calls
FROM analytics.chains
WHERE status = 'failed'
GROUP BY error_code, failed_stage
ORDER BY jobs DESC, error_code, failed_stage;
