-- What did the latest job think? Its steps in order, without the calls.
SELECT step_number, stage, type, content
FROM analytics.steps
WHERE request_id = (SELECT request_id FROM analytics.chains ORDER BY created_at DESC LIMIT 1)
  AND correlation_id IS NULL
ORDER BY step_number;
