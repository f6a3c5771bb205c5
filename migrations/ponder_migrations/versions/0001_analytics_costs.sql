CREATE VIEW analytics.calls WITH (security_barrier) AS
SELECT
    job.id AS request_id,
    job.tenant,
    call.stage,
    stage.kind AS stage_kind,
    call.id AS correlation_id,
    call.kind,
    call.model,
    call.provider_model,
    call.tool,
    call.prompt_version,
    call.temperature,
    call.started_at,
    round(extract(epoch FROM call.finished_at - call.started_at) * 1000)::bigint AS duration_ms,
    call.status,
    call.error_code,
    call.input_tokens,
    call.output_tokens,
    call.cached_tokens,
    call.reasoning_tokens,
    call.cost_usd,
    call.reserved_usd
FROM ponder_visible.jobs AS job
JOIN ponder.calls AS call ON call.job_id = job.id
LEFT JOIN ponder.stages AS stage ON (stage.job_id, stage.key) = (call.job_id, call.stage);

COMMENT ON VIEW analytics.calls IS 'The ledger: one row for each attempt at a model or a tool.';
COMMENT ON COLUMN analytics.calls.request_id IS 'The job''s request ID.';
COMMENT ON COLUMN analytics.calls.tenant IS 'The tenant''s name.';
COMMENT ON COLUMN analytics.calls.stage IS 'The stage''s key, such as thought.2.';
COMMENT ON COLUMN analytics.calls.stage_kind IS 'The kind of stage, such as thought.';
COMMENT ON COLUMN analytics.calls.correlation_id IS
    'The call''s ID, which its two steps carry too.';
COMMENT ON COLUMN analytics.calls.kind IS 'llm or tool.';
COMMENT ON COLUMN analytics.calls.model IS
    'The model called, as the job or the configuration names it.';
COMMENT ON COLUMN analytics.calls.provider_model IS 'LiteLLM''s name for that model.';
COMMENT ON COLUMN analytics.calls.tool IS 'The tool called. Null for a model call.';
COMMENT ON COLUMN analytics.calls.prompt_version IS 'Changes when the prompt''s template does.';
COMMENT ON COLUMN analytics.calls.temperature IS 'The sampling temperature asked for.';
COMMENT ON COLUMN analytics.calls.started_at IS
    'When the call was recorded, just before it was sent.';
COMMENT ON COLUMN analytics.calls.duration_ms IS
    'Milliseconds until its outcome. Null while it is pending.';
COMMENT ON COLUMN analytics.calls.status IS 'pending, settled, failed, aborted or unknown.';
COMMENT ON COLUMN analytics.calls.error_code IS
    'What went wrong. On a settled call, why its reply was unusable.';
COMMENT ON COLUMN analytics.calls.input_tokens IS 'Tokens sent, cached ones included.';
COMMENT ON COLUMN analytics.calls.output_tokens IS 'Tokens received, reasoning included.';
COMMENT ON COLUMN analytics.calls.cached_tokens IS
    'The input tokens that the provider read from its cache.';
COMMENT ON COLUMN analytics.calls.reasoning_tokens IS
    'The output tokens that the model spent on thinking.';
COMMENT ON COLUMN analytics.calls.cost_usd IS
    'What the call cost. Null while its outcome or its price is unknown.';
COMMENT ON COLUMN analytics.calls.reserved_usd IS
    'The upper bound set before the call. It stays here after the call settles.';

CREATE VIEW analytics.tenant_costs_daily WITH (security_barrier) AS
SELECT
    job.tenant,
    (call.started_at AT TIME ZONE 'UTC')::date AS day,
    call.model,
    count(*) AS calls,
    CASE WHEN bool_or(call.status = 'settled' AND call.cost_usd IS NULL) THEN NULL
         ELSE coalesce(sum(call.cost_usd), 0) END AS cost_usd,
    coalesce(sum(call.reserved_usd) FILTER (WHERE call.cost_usd IS NULL), 0) AS reserved_usd
FROM ponder_visible.jobs AS job
JOIN ponder.calls AS call ON call.job_id = job.id
GROUP BY 1, 2, 3;

COMMENT ON VIEW analytics.tenant_costs_daily IS 'What each tenant spent on each model, by UTC day.';
COMMENT ON COLUMN analytics.tenant_costs_daily.tenant IS 'The tenant''s name.';
COMMENT ON COLUMN analytics.tenant_costs_daily.day IS 'The UTC day on which the calls started.';
COMMENT ON COLUMN analytics.tenant_costs_daily.model IS
    'The model called, as the job or the configuration names it. Null for calls of tools.';
COMMENT ON COLUMN analytics.tenant_costs_daily.calls IS 'Attempts, whatever their outcome.';
COMMENT ON COLUMN analytics.tenant_costs_daily.cost_usd IS
    'What they cost. Null if any reply''s price is unknown.';
COMMENT ON COLUMN analytics.tenant_costs_daily.reserved_usd IS
    'Reservations still held: the most that calls with no known cost may add.';

CREATE VIEW analytics.stage_timings WITH (security_barrier) AS
SELECT
    job.id AS request_id,
    job.tenant,
    stage.key AS stage,
    stage.kind AS stage_kind,
    stage.position,
    stage.status,
    stage.error ->> 'code' AS error_code,
    stage.reused,
    stage.created_at,
    stage.started_at,
    stage.finished_at,
    CASE WHEN NOT stage.reused THEN
        round(extract(epoch FROM stage.started_at - stage.created_at) * 1000)::bigint
    END AS queued_ms,
    CASE WHEN NOT stage.reused THEN
        round(extract(epoch FROM stage.finished_at - stage.started_at) * 1000)::bigint
    END AS duration_ms,
    spend.call_ms,
    spend.calls,
    spend.tokens,
    spend.cost_usd
FROM ponder_visible.jobs AS job
JOIN ponder.stages AS stage ON stage.job_id = job.id
LEFT JOIN LATERAL (
    SELECT
        coalesce(round(extract(epoch FROM sum(finished_at - started_at)) * 1000), 0)::bigint
            AS call_ms,
        count(*) AS calls,
        coalesce(sum(input_tokens + output_tokens), 0)::bigint AS tokens,
        CASE WHEN bool_or(status = 'settled' AND cost_usd IS NULL) THEN NULL
             ELSE coalesce(sum(cost_usd), 0) END AS cost_usd
    FROM ponder.calls AS call
    WHERE (call.job_id, call.stage) = (stage.job_id, stage.key)
) AS spend ON true;

COMMENT ON VIEW analytics.stage_timings IS
    'One row for each stage that a job reached, with its times and its cost.';
COMMENT ON COLUMN analytics.stage_timings.request_id IS 'The job''s request ID.';
COMMENT ON COLUMN analytics.stage_timings.tenant IS 'The tenant''s name.';
COMMENT ON COLUMN analytics.stage_timings.stage IS 'The stage''s key, such as thought.2.';
COMMENT ON COLUMN analytics.stage_timings.stage_kind IS 'The kind of stage, such as thought.';
COMMENT ON COLUMN analytics.stage_timings.position IS
    'Orders the job''s stages as its strategy asked for them.';
COMMENT ON COLUMN analytics.stage_timings.status IS
    'pending, running, waiting, completed, dropped, failed or stopped.';
COMMENT ON COLUMN analytics.stage_timings.error_code IS 'Why the stage failed or was dropped.';
COMMENT ON COLUMN analytics.stage_timings.reused IS
    'True if a fork took the stage from its parent, and did not run it.';
COMMENT ON COLUMN analytics.stage_timings.created_at IS 'When the strategy asked for the stage.';
COMMENT ON COLUMN analytics.stage_timings.started_at IS 'When a worker first claimed it.';
COMMENT ON COLUMN analytics.stage_timings.finished_at IS 'When it ended.';
COMMENT ON COLUMN analytics.stage_timings.queued_ms IS
    'Milliseconds until a worker first claimed it. Null if it was reused.';
COMMENT ON COLUMN analytics.stage_timings.duration_ms IS
    'Milliseconds from then to its end, retries and waits included. Null if it was reused.';
COMMENT ON COLUMN analytics.stage_timings.call_ms IS
    'The milliseconds spent in calls that have ended.';
COMMENT ON COLUMN analytics.stage_timings.calls IS 'Its attempts at a model or a tool.';
COMMENT ON COLUMN analytics.stage_timings.tokens IS 'Input and output tokens, over those calls.';
COMMENT ON COLUMN analytics.stage_timings.cost_usd IS
    'What those calls cost. Null if any reply''s price is unknown.';
