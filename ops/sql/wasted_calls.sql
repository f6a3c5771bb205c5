-- Which calls brought no usable reply, what did they cost, and what may they yet cost?
SELECT
    model,
    stage_kind,
    status,
    error_code,
    count(*) AS calls,
    coalesce(sum(cost_usd), 0) AS known_cost_usd,
    coalesce(sum(reserved_usd) FILTER (WHERE cost_usd IS NULL), 0) AS reserved_usd
FROM analytics.calls
WHERE error_code IS NOT NULL
GROUP BY model, stage_kind, status, error_code
ORDER BY known_cost_usd DESC, calls DESC, model, stage_kind, status, error_code;
