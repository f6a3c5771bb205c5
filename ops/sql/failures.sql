-- Why do jobs fail, where, and what had they cost by then?
SELECT error_code, failed_stage, count(*) AS jobs, sum(total_cost_usd) AS known_cost_usd
FROM analytics.chains
WHERE status = 'failed'
GROUP BY error_code, failed_stage
ORDER BY jobs DESC, error_code, failed_stage;
