CREATE OR REPLACE VIEW analytics.chains WITH (security_barrier) AS
SELECT
    job.id AS request_id,
    job.parent_id,
    job.root_id,
    job.tenant,
    job.task_id,
    job.agent_id,
    job.metadata,
    job.mode,
    job.model,
    job.strategy_version,
    job.priority,
    job.budget_usd,
    job.status,
    job.waiting_for,
    job.error ->> 'code' AS error_code,
    job.error ->> 'stage' AS failed_stage,
    job.query,
    shown.result ->> 'answer' AS answer,
    (shown.result ->> 'confidence')::float AS confidence,
    coalesce(assessed.data ->> 'score', assessed.data ->> 'complexity_score')::float
        AS complexity_score,
    coalesce(assessed.data ->> 'passes', assessed.data ->> 'passes_planned')::integer AS passes,
    (shown.result -> 'plan' ->> 'revision')::integer AS revisions,
    (SELECT count(*) FROM ponder.stages WHERE job_id = job.id AND status = 'dropped')
        AS dropped_stages,
    (SELECT count(*) FROM ponder.steps WHERE job_id = job.id) AS total_steps,
    spend.llm_calls,
    spend.tool_calls,
    spend.total_tokens,
    spend.total_cost_usd,
    (SELECT avg(score) FROM ponder.feedback WHERE job_id = job.id) AS feedback_score,
    job.created_at,
    job.finished_at,
    job.pruned_at,
    job.user_id,
    CASE WHEN job.error IS NOT NULL AND (job.as_admin OR (
        SELECT NOT sealed
            AND (job.error ->> 'code' IN (TABLE ponder_visible.plain_faults) OR NOT restricted)
        FROM ponder_visible.restrictions WHERE job_id = job.id
    )) THEN job.error ->> 'message' END AS error_message,
    -- What a strategy declares in `shows` is known only to its code, so none of that is shown here.
    CASE WHEN job.as_admin OR shown.result IS NULL OR NOT (
        SELECT restricted FROM ponder_visible.restrictions WHERE job_id = job.id
    ) THEN shown.result ELSE (
        SELECT jsonb_object_agg(key, value) FROM jsonb_each(shown.result)
        WHERE key IN ('answer', 'confidence') OR (key = 'output' AND NOT ran.alone)
    ) END AS result,
    CASE WHEN job.as_admin OR NOT ran.alone OR NOT (
        SELECT restricted FROM ponder_visible.restrictions WHERE job_id = job.id
    ) THEN nullif(shown.result -> 'output', 'null') END AS output,
    charged.settled_usd,
    charged.held_usd,
    charged.unpriced_calls,
    spend.cache_saving_usd
FROM ponder_visible.jobs AS job
CROSS JOIN LATERAL (
    SELECT job.mode IN ('complexity', 'thought', 'planner', 'critic') AS alone
) AS ran
-- The result of a stage that ran alone is that stage's step, and is no more visible than the step.
CROSS JOIN LATERAL (
    SELECT CASE
        WHEN job.as_admin OR NOT ran.alone THEN job.result
        WHEN (
            SELECT bool_and(is_full) FROM ponder_visible.findings
            WHERE job_id = job.id AND kind = job.mode
        ) THEN job.result
    END AS result
) AS shown
-- Postgres skips a left join to an aggregate when a query uses none of its columns.
LEFT JOIN LATERAL (
    SELECT (array_agg(CASE WHEN job.as_admin OR is_full THEN data END ORDER BY number))[1] AS data
    FROM ponder_visible.findings
    WHERE job_id = job.id AND stage IN ('complexity.1', 'thought.1')
) AS assessed ON true
LEFT JOIN LATERAL (
    SELECT
        count(*) FILTER (WHERE kind = 'llm') AS llm_calls,
        count(*) FILTER (WHERE kind = 'tool') AS tool_calls,
        coalesce(sum(input_tokens + output_tokens), 0)::bigint AS total_tokens,
        CASE WHEN bool_or(status = 'settled' AND cost_usd IS NULL) THEN NULL
             ELSE coalesce(sum(cost_usd), 0) END AS total_cost_usd,
        CASE WHEN bool_or(kind = 'llm' AND status = 'settled' AND cache_saving_usd IS NULL)
            THEN NULL ELSE coalesce(sum(cache_saving_usd), 0) END AS cache_saving_usd
    FROM ponder.calls
    WHERE job_id = job.id
) AS spend ON true
LEFT JOIN LATERAL (
    SELECT
        coalesce(sum(cost_usd), 0) AS settled_usd,
        coalesce(sum(held_usd), 0) AS held_usd,
        count(*) FILTER (WHERE unpriced) AS unpriced_calls
    FROM ponder_visible.charges
    WHERE job_id = job.id
) AS charged ON true;

COMMENT ON COLUMN analytics.chains.user_id IS 'The job''s user, if it named one.';
COMMENT ON COLUMN analytics.chains.error_message IS
    'Why the job failed or waits, in words. Null if it may quote what you may not read.';
COMMENT ON COLUMN analytics.chains.result IS
    'The whole result. If a step is restricted, non-admins see only answer, confidence and output.';
COMMENT ON COLUMN analytics.chains.output IS
    'The result''s output, which fits the job''s output_schema. Null if it has none.';
COMMENT ON COLUMN analytics.chains.settled_usd IS 'What the calls with a known cost came to.';
COMMENT ON COLUMN analytics.chains.held_usd IS
    'The reservations of the other calls: those in flight, and those with no known cost.';
COMMENT ON COLUMN analytics.chains.unpriced_calls IS
    'The calls whose cost is unknown for want of a price, or of a count of tokens.';
COMMENT ON COLUMN analytics.chains.cache_saving_usd IS
    'What providers'' caches saved on its calls. Null if that is unknown for any reply.';

CREATE OR REPLACE VIEW analytics.calls WITH (security_barrier) AS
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
    call.reserved_usd,
    call.cache_write_tokens,
    call.endpoint,
    job.user_id,
    -- A message is as visible as the step that tells it. One that came late has no such step.
    CASE WHEN call.error_message IS NOT NULL AND (job.as_admin OR (
        SELECT step.visibility = 'full' AND step.content = call.error_message AND NOT sealed
        FROM ponder.steps AS step JOIN ponder_visible.restrictions USING (job_id)
        WHERE step.call_id = call.id AND step.type = 'tool_result'
    )) THEN call.error_message END AS error_message,
    call.cache_saving_usd
FROM ponder_visible.jobs AS job
JOIN ponder.calls AS call ON call.job_id = job.id
LEFT JOIN ponder.stages AS stage ON (stage.job_id, stage.key) = (call.job_id, call.stage);

COMMENT ON COLUMN analytics.calls.user_id IS 'The job''s user, if it named one.';
COMMENT ON COLUMN analytics.calls.error_message IS
    'What went wrong, in words. Null if you may not read its result''s step in full.';
COMMENT ON COLUMN analytics.calls.cache_saving_usd IS
    'Its cost with no provider''s cache, less its cost. Negative for a write, and null if unknown.';

CREATE OR REPLACE VIEW analytics.stage_timings WITH (security_barrier) AS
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
    spend.cost_usd,
    job.user_id,
    CASE WHEN stage.error IS NOT NULL AND (job.as_admin OR (
        SELECT NOT sealed
            AND (stage.error ->> 'code' IN (TABLE ponder_visible.plain_faults) OR NOT restricted)
        FROM ponder_visible.restrictions WHERE job_id = job.id
    )) THEN stage.error ->> 'message' END AS error_message,
    spent.total_queued_ms,
    spent.total_running_ms,
    spent.total_waiting_ms
FROM ponder_visible.jobs AS job
JOIN ponder.stages AS stage ON stage.job_id = job.id
CROSS JOIN ponder.stage_totals(stage, job.finished_at) AS spent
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

COMMENT ON COLUMN analytics.stage_timings.user_id IS 'The job''s user, if it named one.';
COMMENT ON COLUMN analytics.stage_timings.error_message IS
    'Why the stage failed or was dropped, in words. Null if it may quote what you may not read.';
COMMENT ON COLUMN analytics.stage_timings.total_queued_ms IS
    'Milliseconds ready with no worker, over all its runs. Null if it was reused or not timed.';
COMMENT ON COLUMN analytics.stage_timings.total_running_ms IS
    'Milliseconds held by a worker. One that died held it until its lease ran out.';
COMMENT ON COLUMN analytics.stage_timings.total_waiting_ms IS
    'Milliseconds waiting for a person, a timer, a child, money or a back-off.';
