-- What has each tenant spent on each model this month, and what is still reserved?
SELECT
    tenant,
    model,
    sum(calls) AS calls,
    -- sum() skips nulls, which would pass an unknown cost off as nothing.
    CASE WHEN bool_and(cost_usd IS NOT NULL) THEN sum(cost_usd) END AS cost_usd,
    sum(reserved_usd) AS reserved_usd
FROM analytics.tenant_costs_daily
WHERE day >= date_trunc('month', now() AT TIME ZONE 'UTC')::date
GROUP BY tenant, model
ORDER BY tenant, model;
