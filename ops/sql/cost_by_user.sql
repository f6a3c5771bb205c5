-- What has each user spent this month? Jobs that named no user are in the row with none.
SELECT
    tenant,
    user_id,
    sum(calls) AS calls,
    sum(tokens) AS tokens,
    sum(settled_usd) AS settled_usd,
    sum(held_usd) AS held_usd,
    sum(unpriced_calls) AS unpriced_calls
FROM analytics.spend_daily
WHERE day >= date_trunc('month', now() AT TIME ZONE 'UTC')::date
GROUP BY tenant, user_id
ORDER BY settled_usd DESC, tenant, user_id;
