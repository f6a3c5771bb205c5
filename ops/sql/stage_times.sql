-- Where do the time and the money go, by kind of stage?
WITH times AS (
    SELECT
        stage_kind,
        count(*) AS stages,
        percentile_disc(0.5) WITHIN GROUP (ORDER BY duration_ms) AS median_ms,
        percentile_disc(0.95) WITHIN GROUP (ORDER BY duration_ms) AS p95_ms,
        round(avg(total_queued_ms)) AS mean_queued_ms,
        round(avg(total_running_ms)) AS mean_running_ms,
        round(avg(total_waiting_ms)) AS mean_waiting_ms
    FROM analytics.stage_timings
    WHERE status = 'completed' AND NOT reused
    GROUP BY stage_kind
),
-- The money is that of every stage, whether it completed or not.
spend AS (
    SELECT
        stage_kind,
        sum(cost_usd) AS settled_usd,
        sum(reserved_usd) FILTER (WHERE cost_usd IS NULL) AS held_usd,
        count(*) FILTER (
            WHERE cost_usd IS NULL AND kind = 'llm' AND (status = 'settled' OR reserved_usd IS NULL)
        ) AS unpriced_calls
    FROM analytics.calls
    GROUP BY stage_kind
)
SELECT
    stage_kind, coalesce(stages, 0) AS stages, median_ms, p95_ms,
    mean_queued_ms, mean_running_ms, mean_waiting_ms,
    coalesce(settled_usd, 0) AS settled_usd,
    coalesce(held_usd, 0) AS held_usd,
    coalesce(unpriced_calls, 0) AS unpriced_calls
FROM times FULL JOIN spend USING (stage_kind)
ORDER BY settled_usd DESC, stage_kind;
