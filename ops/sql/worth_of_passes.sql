-- Is another pass worth its price? Each beside the jobs that stopped one pass sooner.
SELECT
    tenant, mode, model, pass_number, kind, jobs, mean_cost_usd, mean_confidence_change,
    feedback_change, rated_with, rated_without
FROM analytics.pass_value
WHERE kind <> 'first'
ORDER BY tenant, mode, model, pass_number, kind;
