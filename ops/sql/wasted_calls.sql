-- Which calls brought no usable reply, what did they cost, and what may they yet cost?
SELECT
    model,
    stage_kind,
    status,
    error_code,
    count(*) AS calls,
    coalesce(sum(cost_usd), 0) AS settled_usd,
    coalesce(sum(reserved_usd) FILTER (WHERE cost_usd IS NULL), 0) AS held_usd,
    count(*) FILTER (
        WHERE cost_usd IS NULL AND kind = 'llm' AND (status = 'settled' OR reserved_usd IS NULL)
    ) AS unpriced_calls
FROM analytics.calls
WHERE error_code IS NOT NULL
GROUP BY model, stage_kind, status, error_code
ORDER BY settled_usd DESC, calls DESC, model, stage_kind, status, error_code;
