CREATE SCHEMA analytics;
COMMENT ON SCHEMA analytics IS 'The stable views of what Ponder thought and what it cost.';

CREATE VIEW analytics.calls AS
SELECT
    call.job_id AS request_id,
    tenant.name AS tenant,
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
FROM ponder.calls AS call
JOIN ponder.stages AS stage ON (stage.job_id, stage.key) = (call.job_id, call.stage)
JOIN ponder.jobs AS job ON job.id = call.job_id
JOIN ponder.tenants AS tenant ON tenant.id = job.tenant_id;

COMMENT ON VIEW analytics.calls IS 'The ledger: one row for each attempt at a model or a tool.';

CREATE VIEW analytics.steps AS
SELECT
    step.job_id AS request_id,
    tenant.name AS tenant,
    step.id AS step_id,
    step.number AS step_number,
    step.stage,
    stage.kind AS stage_kind,
    step.type,
    step.phase,
    step.visibility,
    step.call_id AS correlation_id,
    step.sources,
    step.content,
    step.data,
    CASE WHEN call.id IS NULL THEN 0 ELSE call.input_tokens + call.output_tokens END AS tokens,
    CASE WHEN call.id IS NULL THEN 0 ELSE call.cost_usd END AS cost_usd,
    step.created_at
FROM ponder.steps AS step
JOIN ponder.stages AS stage ON (stage.job_id, stage.key) = (step.job_id, step.stage)
JOIN ponder.jobs AS job ON job.id = step.job_id
JOIN ponder.tenants AS tenant ON tenant.id = job.tenant_id
LEFT JOIN ponder.calls AS call ON call.id = step.call_id AND step.type = 'tool_result';

COMMENT ON VIEW analytics.steps IS 'One row for each numbered entry in a job''s chain.';

CREATE VIEW analytics.chains AS
SELECT
    job.id AS request_id,
    job.parent_id,
    job.root_id,
    tenant.name AS tenant,
    job.task_id,
    job.agent_id,
    job.metadata,
    job.mode,
    job.model,
    job.strategy_version,
    job.status,
    job.error ->> 'code' AS error_code,
    job.error ->> 'stage' AS failed_stage,
    job.query,
    job.result ->> 'answer' AS answer,
    (job.result ->> 'confidence')::float AS confidence,
    coalesce(assessed.output ->> 'score', thought.output ->> 'complexity_score')::float
        AS complexity_score,
    coalesce(assessed.output ->> 'passes', thought.output ->> 'passes_planned')::integer AS passes,
    (job.result -> 'plan' ->> 'revision')::integer AS revisions,
    (SELECT count(*) FROM ponder.steps WHERE job_id = job.id) AS total_steps,
    spend.llm_calls,
    spend.tool_calls,
    spend.total_tokens,
    spend.total_cost_usd,
    job.created_at,
    job.finished_at
FROM ponder.jobs AS job
JOIN ponder.tenants AS tenant ON tenant.id = job.tenant_id
LEFT JOIN ponder.stages AS assessed ON (assessed.job_id, assessed.key) = (job.id, 'complexity.1')
LEFT JOIN ponder.stages AS thought ON (thought.job_id, thought.key) = (job.id, 'thought.1')
LEFT JOIN LATERAL (
    SELECT
        count(*) FILTER (WHERE kind = 'llm') AS llm_calls,
        count(*) FILTER (WHERE kind = 'tool') AS tool_calls,
        coalesce(sum(input_tokens + output_tokens), 0)::bigint AS total_tokens,
        CASE WHEN bool_or(status = 'settled' AND cost_usd IS NULL) THEN NULL
             ELSE coalesce(sum(cost_usd), 0) END AS total_cost_usd
    FROM ponder.calls
    WHERE job_id = job.id
) AS spend ON true;

COMMENT ON VIEW analytics.chains IS 'One row for each job, with its answer and its metrics.';

CREATE VIEW analytics.tenant_costs_daily AS
SELECT
    tenant.name AS tenant,
    (call.started_at AT TIME ZONE 'UTC')::date AS day,
    call.model,
    count(*) AS calls,
    CASE WHEN bool_or(call.status = 'settled' AND call.cost_usd IS NULL) THEN NULL
         ELSE coalesce(sum(call.cost_usd), 0) END AS cost_usd
FROM ponder.calls AS call
JOIN ponder.jobs AS job ON job.id = call.job_id
JOIN ponder.tenants AS tenant ON tenant.id = job.tenant_id
GROUP BY 1, 2, 3;

COMMENT ON VIEW analytics.tenant_costs_daily IS 'What each tenant spent on each model, by UTC day.';
