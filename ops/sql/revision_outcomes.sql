-- How often does a revision win the critics over, and at what price?
SELECT
    verdict_before,
    verdict_after,
    count(*) AS revisions,
    round(avg(cost_usd), 6) AS mean_cost_usd,
    count(*) FILTER (WHERE cost_usd IS NULL) AS unpriced_revisions,
    round(avg(confidence_change)::numeric, 2) AS mean_confidence_change
FROM analytics.passes
WHERE kind = 'revision' AND NOT reused
GROUP BY verdict_before, verdict_after
ORDER BY revisions DESC, verdict_before, verdict_after;
