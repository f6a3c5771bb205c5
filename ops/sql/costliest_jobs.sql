-- Which jobs of the last week cost most, and how were they rated?
SELECT
    request_id, tenant, user_id, settled_usd, held_usd, unpriced_calls, llm_calls, revisions,
    feedback_score, query
FROM analytics.chains
WHERE created_at > now() - interval '7 days'
ORDER BY settled_usd + held_usd DESC, created_at
LIMIT 10;
