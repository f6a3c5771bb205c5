-- What did providers' caches and cascades save in the last 30 days? A loss is negative.
-- `saving_usd` sums what is known, and `unknown_jobs` counts the jobs with an unknown saving.
WITH saved AS (
    SELECT
        tenant,
        'cache' AS source,
        NULL AS route,
        sum(cache_saving_usd) AS saving_usd,
        bool_or(status = 'settled' AND cache_saving_usd IS NULL) AS unknown
    FROM analytics.calls
    WHERE kind = 'llm' AND started_at > now() - interval '30 days'
    GROUP BY tenant, request_id
    UNION ALL
    SELECT tenant, 'cascade', route, saving_usd, saving_usd IS NULL
    FROM analytics.cascades
    WHERE finished_at > now() - interval '30 days'
)
SELECT
    tenant,
    source,
    route,
    count(*) AS jobs,
    sum(saving_usd) AS saving_usd,
    count(*) FILTER (WHERE unknown) AS unknown_jobs
FROM saved
GROUP BY tenant, source, route
ORDER BY tenant, source, route;
