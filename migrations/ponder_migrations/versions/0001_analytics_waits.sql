CREATE VIEW analytics.waits WITH (security_barrier) AS
SELECT
    job.id AS request_id,
    job.tenant,
    wait.id AS wait_id,
    wait.stage,
    wait.step_number,
    wait.waiting_for,
    wait.tool,
    CASE WHEN shown.whole THEN wait.arguments END AS arguments,
    wait.decision,
    CASE WHEN shown.whole THEN wait.edited_arguments END AS edited_arguments,
    CASE WHEN shown.whole THEN wait.reason END AS reason,
    wait.decided_by,
    wait.person,
    wait.created_at,
    wait.expires_at,
    wait.decided_at
FROM ponder_visible.jobs AS job
JOIN ponder.waits AS wait ON wait.job_id = job.id
JOIN ponder.steps AS step ON (step.job_id, step.number) = (wait.job_id, wait.step_number)
CROSS JOIN LATERAL (SELECT job.as_admin OR step.visibility = 'full' AS whole) AS shown;

COMMENT ON VIEW analytics.waits IS
    'One row for each use of a tool that waited for a person or the caller.';
COMMENT ON COLUMN analytics.waits.request_id IS 'The job''s request ID.';
COMMENT ON COLUMN analytics.waits.tenant IS 'The tenant''s name.';
COMMENT ON COLUMN analytics.waits.wait_id IS
    'The wait''s ID. Unless it is for an approval, this is its call''s correlation_id too.';
COMMENT ON COLUMN analytics.waits.stage IS 'The stage''s key, such as tool.2.';
COMMENT ON COLUMN analytics.waits.step_number IS 'The step that asked.';
COMMENT ON COLUMN analytics.waits.waiting_for IS 'approval, tool_result or operator.';
COMMENT ON COLUMN analytics.waits.tool IS 'The tool''s name.';
COMMENT ON COLUMN analytics.waits.arguments IS
    'As the model gave them. Null if you may not read that step in full.';
COMMENT ON COLUMN analytics.waits.decision IS
    'approved, rejected, expired, supplied, retried, or settled by a late reply. Null while open.';
COMMENT ON COLUMN analytics.waits.edited_arguments IS 'The approver''s, if they changed them.';
COMMENT ON COLUMN analytics.waits.reason IS 'What the approver wrote.';
COMMENT ON COLUMN analytics.waits.decided_by IS 'The API key''s ID or the login that decided.';
COMMENT ON COLUMN analytics.waits.person IS 'Who decided, as that caller named them.';
COMMENT ON COLUMN analytics.waits.created_at IS 'When the wait began.';
COMMENT ON COLUMN analytics.waits.expires_at IS 'When an approval is rejected by itself, if ever.';
COMMENT ON COLUMN analytics.waits.decided_at IS 'When the wait ended.';
