CREATE OR REPLACE VIEW analytics.steps WITH (security_barrier) AS
SELECT
    job.id AS request_id,
    job.tenant,
    CASE WHEN shown.outline THEN step.id END AS step_id,
    step.number AS step_number,
    CASE WHEN shown.outline THEN step.stage END AS stage,
    CASE WHEN shown.outline THEN stage.kind END AS stage_kind,
    CASE WHEN shown.outline THEN step.type END AS type,
    CASE WHEN shown.outline THEN step.phase END AS phase,
    step.visibility,
    CASE WHEN shown.outline THEN step.call_id END AS correlation_id,
    CASE WHEN shown.outline THEN step.sources END AS sources,
    CASE WHEN shown.whole THEN step.content WHEN shown.outline THEN step.summary END AS content,
    CASE WHEN shown.whole THEN step.data END AS data,
    CASE WHEN shown.outline THEN
        CASE WHEN call.id IS NULL THEN 0 ELSE call.input_tokens + call.output_tokens END
    END AS tokens,
    CASE WHEN shown.outline THEN
        CASE WHEN call.id IS NULL THEN 0 ELSE call.cost_usd END
    END AS cost_usd,
    CASE WHEN shown.outline THEN step.created_at END AS created_at,
    job.user_id
FROM ponder_visible.jobs AS job
JOIN ponder.steps AS step ON step.job_id = job.id
LEFT JOIN ponder.stages AS stage ON (stage.job_id, stage.key) = (step.job_id, step.stage)
LEFT JOIN ponder.calls AS call ON call.id = step.call_id AND step.type = 'tool_result'
CROSS JOIN LATERAL (
    SELECT
        job.as_admin OR step.visibility = 'full' AS whole,
        job.as_admin OR step.visibility <> 'hidden' AS outline
) AS shown;

COMMENT ON COLUMN analytics.steps.user_id IS 'The job''s user, if it named one.';

CREATE OR REPLACE VIEW analytics.thoughts WITH (security_barrier) AS
SELECT
    job.id AS request_id,
    job.tenant,
    step.number AS step_number,
    step.stage,
    step.visibility,
    step.reused,
    thought.*,
    step.created_at,
    job.user_id
FROM ponder_visible.jobs AS job
JOIN ponder_visible.findings AS step ON step.job_id = job.id AND step.kind = 'thought'
CROSS JOIN jsonb_to_record(CASE WHEN job.as_admin OR step.is_full THEN step.data END) AS thought (
    pass_number integer,
    reasoning text,
    primary_approach text,
    approaches text[],
    constraints text[],
    assumptions text[],
    uncertainties text[],
    key_insights text[],
    recommended_tools text[],
    confidence float,
    confidence_derived boolean
)
WHERE job.as_admin OR step.visibility <> 'hidden';

COMMENT ON COLUMN analytics.thoughts.user_id IS 'The job''s user, if it named one.';

CREATE OR REPLACE VIEW analytics.plan_steps WITH (security_barrier) AS
SELECT
    job.id AS request_id,
    job.tenant,
    step.number AS step_number,
    step.stage,
    step.reused,
    plan.revision AS plan_revision,
    NOT EXISTS (
        SELECT FROM ponder_visible.findings AS later
        WHERE later.job_id = job.id AND later.kind = 'planner' AND later.number > step.number
    ) AS is_latest,
    plan.goal,
    plan.rationale,
    plan.confidence AS plan_confidence,
    item.id AS plan_step_id,
    item."order" AS position,
    item.description,
    item.action,
    item.tool,
    item.parameters,
    item.expected_outcome,
    item.dependencies,
    coalesce((
        SELECT marked.data ->> 'status'
        FROM ponder.steps AS marked
        WHERE marked.job_id = job.id AND marked.type = 'plan_status'
            AND marked.data @> jsonb_build_object('plan_step_number', step.number, 'id', item.id)
        ORDER BY marked.number DESC
        LIMIT 1
    ), item.status) AS status,
    step.created_at,
    job.user_id
FROM ponder_visible.jobs AS job
JOIN ponder_visible.findings AS step ON step.job_id = job.id AND step.kind = 'planner'
CROSS JOIN jsonb_to_record(CASE WHEN job.as_admin OR step.is_full THEN step.data END)
    AS plan (revision integer, goal text, rationale text, confidence float, steps jsonb)
CROSS JOIN jsonb_to_recordset(plan.steps) AS item (
    id text,
    "order" integer,
    description text,
    action text,
    tool text,
    status text,
    parameters jsonb,
    expected_outcome text,
    dependencies text[]
);

COMMENT ON COLUMN analytics.plan_steps.user_id IS 'The job''s user, if it named one.';

CREATE OR REPLACE VIEW analytics.critiques WITH (security_barrier) AS
SELECT
    job.id AS request_id,
    job.tenant,
    step.number AS step_number,
    step.stage,
    step.visibility,
    step.reused,
    critique.*,
    step.created_at,
    job.user_id
FROM ponder_visible.jobs AS job
JOIN ponder_visible.findings AS step ON step.job_id = job.id AND step.kind = 'critic'
CROSS JOIN jsonb_to_record(CASE WHEN job.as_admin OR step.is_full THEN step.data END)
    AS critique (plan_revision integer, lens text, verdict text, issues text[])
WHERE job.as_admin OR step.visibility <> 'hidden';

COMMENT ON COLUMN analytics.critiques.user_id IS 'The job''s user, if it named one.';

CREATE OR REPLACE VIEW analytics.waits WITH (security_barrier) AS
SELECT
    job.id AS request_id,
    job.tenant,
    wait.id AS wait_id,
    wait.stage,
    wait.step_number,
    wait.waiting_for,
    nullif(wait.tool, '') AS tool,
    CASE WHEN shown.whole AND wait.tool <> '' THEN wait.arguments END AS arguments,
    wait.decision,
    CASE WHEN shown.whole THEN wait.edited_arguments END AS edited_arguments,
    CASE WHEN shown.whole THEN wait.reason END AS reason,
    wait.decided_by,
    wait.person,
    wait.created_at,
    wait.expires_at,
    wait.decided_at,
    CASE WHEN shown.whole THEN wait.question END AS question,
    CASE WHEN shown.whole THEN wait.answer::jsonb END AS answer,
    job.user_id
FROM ponder_visible.jobs AS job
JOIN ponder.waits AS wait ON wait.job_id = job.id
JOIN ponder.steps AS step ON (step.job_id, step.number) = (wait.job_id, wait.step_number)
CROSS JOIN LATERAL (SELECT job.as_admin OR step.visibility = 'full' AS whole) AS shown;

COMMENT ON COLUMN analytics.waits.user_id IS 'The job''s user, if it named one.';

CREATE OR REPLACE VIEW analytics.memories WITH (security_barrier) AS
SELECT
    memory.id AS memory_id,
    tenant.name AS tenant,
    memory.job_id AS request_id,
    memory.kind,
    memory.query,
    memory.content,
    memory.data,
    memory.pattern,
    memory.success,
    memory.created_at,
    (SELECT user_id FROM ponder_visible.jobs WHERE id = memory.job_id) AS user_id
FROM ponder_visible.tenants AS tenant
JOIN ponder.memories AS memory ON memory.tenant_id = tenant.id;

COMMENT ON COLUMN analytics.memories.user_id IS
    'The user of the job that it comes from, if that named one.';
