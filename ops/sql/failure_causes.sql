-- What made jobs fail in the last week, and in what words? Messages that differ only in their
-- numbers are one cause. A message is null if it may quote a step that you may not read.
SELECT
    error_code,
    failed_stage,
    count(*) AS jobs,
    count(DISTINCT (tenant, user_id)) FILTER (WHERE user_id IS NOT NULL) AS users,
    (array_agg(error_message ORDER BY finished_at DESC))[1] AS latest_message,
    (array_agg(request_id ORDER BY finished_at DESC))[1] AS latest_request_id
FROM analytics.chains
WHERE status = 'failed' AND finished_at > now() - interval '7 days'
GROUP BY error_code, failed_stage, regexp_replace(error_message, '[0-9]+', '0', 'g')
ORDER BY jobs DESC, error_code, failed_stage, latest_message
LIMIT 20;
