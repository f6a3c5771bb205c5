-- What has each tenant spent on each model this month, and what is still held?
SELECT
    tenant,
    model,
    sum(calls) AS calls,
    sum(settled_usd) AS settled_usd,
    sum(held_usd) AS held_usd,
    sum(unpriced_calls) AS unpriced_calls
FROM analytics.tenant_costs_daily
WHERE day >= date_trunc('month', now() AT TIME ZONE 'UTC')::date
GROUP BY tenant, model
ORDER BY tenant, model;
