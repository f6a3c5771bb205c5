-- Which jobs of the last week cost most, and how were they rated?
SELECT request_id, tenant, total_cost_usd, llm_calls, revisions, feedback_score, query
FROM analytics.chains
WHERE created_at > now() - interval '7 days'
ORDER BY total_cost_usd DESC NULLS LAST, created_at
LIMIT 10;
