-- `ponder eval` marks its jobs in their metadata, and gives each grade as feedback. Any caller can
-- write both, so nothing here is cast from them.
CREATE OR REPLACE VIEW analytics.eval_results WITH (security_barrier) AS
SELECT
    job.id AS request_id,
    job.tenant,
    mark.name AS eval,
    mark.question,
    job.metadata -> 'eval' ->> 'id' AS row_id,
    job.metadata -> 'eval' ->> 'variant' AS variant,
    job.mode,
    job.model,
    job.options,
    job.query,
    grade.expected,
    chain.answer,
    verdict.correct,
    (array_agg(verdict.correct) FILTER (WHERE job.mode = 'plain' AND verdict.correct IS NOT NULL)
        OVER (
            PARTITION BY job.tenant, mark.name, job.model, mark.question,
                job.metadata -> 'eval' -> 'digest' ->> ('the model ' || job.model)
            ORDER BY job.created_at DESC ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING
        ))[1] AS plain_correct,
    chain.confidence,
    job.status,
    chain.error_code,
    chain.total_tokens AS tokens,
    chain.total_cost_usd AS cost_usd,
    CASE WHEN job.status = 'completed' THEN busy.ms END AS latency_ms,
    job.created_at,
    job.strategy_version,
    grade.grader,
    CASE WHEN grade.judge IS NOT NULL THEN 'model-labelled' WHEN grade.score IS NOT NULL THEN 'code'
    END AS graded_by,
    grade.judge AS judge_model,
    stored.canned_tools,
    job.user_id
FROM ponder_visible.jobs AS job
JOIN ponder.jobs AS stored ON stored.id = job.id
-- A join's condition cannot pass a security barrier, so a plain join would sum every job's calls.
CROSS JOIN LATERAL (
    SELECT answer, confidence, error_code, total_tokens, total_cost_usd
    FROM analytics.chains WHERE request_id = job.id OFFSET 0
) AS chain
CROSS JOIN LATERAL (
    SELECT job.metadata -> 'eval' ->> 'name' AS name,
           job.metadata -> 'eval' ->> 'question' AS question
) AS mark
LEFT JOIN LATERAL (
    SELECT
        score,
        substr(split_part(comment, E'\n', 1), length('Eval expected: ') + 1) AS expected,
        coalesce(substring(comment FROM '(?n)^Grader: (.*)$'), 'matches') AS grader,
        substring(comment FROM '(?n)^Model-labelled by: (.*)$') AS judge
    FROM ponder.feedback
    WHERE job_id = job.id AND starts_with(comment, 'Eval expected: ')
    ORDER BY id DESC
    LIMIT 1
) AS grade ON true
CROSS JOIN LATERAL (
    SELECT CASE
        WHEN job.status = 'completed' THEN grade.score = 1
        WHEN job.status = 'cancelled' THEN false
        WHEN job.status = 'failed' AND chain.error_code <> 'budget_exceeded' THEN false
    END AS correct
) AS verdict
-- Each call adds the part of its time that no earlier call covers.
LEFT JOIN LATERAL (
    SELECT coalesce(round(extract(epoch FROM sum(greatest(added, '0'))) * 1000), 0)::bigint AS ms
    FROM (
        SELECT finished_at - greatest(started_at, max(finished_at) OVER earlier) AS added
        FROM ponder.calls
        WHERE job_id = job.id
          AND coalesce(error_code, '') NOT IN ('interrupted', 'worker_lost', 'worker_stopped')
        WINDOW earlier AS (ORDER BY started_at ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
    ) AS call
) AS busy ON true
-- A fork inherits the mark, so it is part of the eval only if the mark names its parent.
WHERE mark.name IS NOT NULL AND mark.question IS NOT NULL
    AND (job.parent_id IS NULL OR job.metadata -> 'eval' ->> 'fork_of' = job.parent_id::text);

COMMENT ON COLUMN analytics.eval_results.user_id IS 'The job''s user, if it named one.';

CREATE OR REPLACE VIEW analytics.eval_judgements WITH (security_barrier) AS
SELECT
    job.id AS request_id,
    job.tenant,
    job.metadata -> 'eval' ->> 'name' AS eval,
    job.model,
    job.status,
    chain.answer AS verdict,
    chain.total_cost_usd AS cost_usd,
    job.created_at,
    job.user_id
FROM ponder_visible.jobs AS job
JOIN analytics.chains AS chain ON chain.request_id = job.id
WHERE job.metadata -> 'eval' ->> 'judge' IS NOT NULL AND job.parent_id IS NULL;

COMMENT ON COLUMN analytics.eval_judgements.user_id IS 'The job''s user, if it named one.';

CREATE OR REPLACE VIEW analytics.feedback WITH (security_barrier) AS
SELECT
    job.id AS request_id,
    job.tenant,
    job.mode,
    job.model,
    feedback.id AS feedback_id,
    feedback.score,
    feedback.comment,
    feedback.created_at,
    job.user_id
FROM ponder_visible.jobs AS job
JOIN ponder.feedback ON feedback.job_id = job.id;

COMMENT ON COLUMN analytics.feedback.user_id IS 'The job''s user, if it named one.';

CREATE OR REPLACE VIEW analytics.cascades WITH (security_barrier) AS
SELECT
    job.id AS request_id,
    job.tenant,
    route.name AS route,
    route.version,
    job.model AS fallback,
    answered_by,
    differs,
    cost_usd,
    fallback_alone_usd,
    fallback_alone_usd - cost_usd AS saving_usd,
    outcome.finished_at,
    job.user_id
FROM ponder.cascades AS outcome
JOIN ponder_visible.jobs AS job ON job.id = outcome.job_id
LEFT JOIN ponder.routes AS route ON route.id = outcome.route_id;

COMMENT ON COLUMN analytics.cascades.user_id IS 'The job''s user, if it named one.';

CREATE OR REPLACE VIEW analytics.passes WITH (security_barrier) AS
SELECT job.id AS request_id, job.tenant, job.mode, job.model, job.status AS job_status, pass.*,
    (SELECT avg(score) FROM ponder.feedback WHERE job_id = job.id) AS feedback_score,
    job.user_id
FROM ponder_visible.jobs AS job
CROSS JOIN LATERAL (
    -- A pass is a thought, with the plan and the critiques that follow it before the next thought.
    WITH placed AS (
        SELECT
            key,
            kind,
            reused,
            count(*) FILTER (WHERE starts_with(key, 'thought.')) OVER so_far AS pass_number,
            count(*) FILTER (WHERE kind = 'planner') OVER so_far AS plans
        FROM ponder.stages
        WHERE job_id = job.id AND kind IN ('thought', 'planner', 'critic') AND status <> 'dropped'
        WINDOW so_far AS (ORDER BY position)
    ),
    summed AS (
        SELECT
            placed.pass_number,
            min(placed.plans) > 0 AS revises,
            bool_or(placed.reused) FILTER (WHERE placed.kind = 'thought') AS reused,
            sum(spend.calls)::bigint AS calls,
            coalesce(sum(spend.tokens), 0)::bigint AS tokens,
            CASE WHEN bool_or(spend.unpriced) THEN NULL ELSE coalesce(sum(spend.cost_usd), 0) END
                AS cost_usd,
            max(found.confidence) FILTER (WHERE placed.kind = 'thought') AS confidence,
            max(found.confidence) FILTER (WHERE placed.kind = 'planner') AS plan_confidence,
            CASE WHEN bool_or(found.verdict = 'revise') THEN 'revise'
                 WHEN bool_and(found.verdict IS NOT NULL) FILTER (WHERE placed.kind = 'critic')
                     THEN 'accept' END AS verdict
        FROM placed
        LEFT JOIN LATERAL (
            SELECT (data ->> 'confidence')::numeric AS confidence, data ->> 'verdict' AS verdict
            FROM ponder_visible.findings
            WHERE (job_id, stage) = (job.id, placed.key) AND (job.as_admin OR is_full)
            LIMIT 1
        ) AS found ON true
        CROSS JOIN LATERAL (
            SELECT
                count(*) AS calls,
                sum(input_tokens + output_tokens) AS tokens,
                sum(cost_usd) AS cost_usd,
                bool_or(status = 'settled' AND cost_usd IS NULL) AS unpriced
            FROM ponder.calls
            -- The first plan and its critics are paid for however few the passes.
            WHERE (job_id, stage) = (job.id, placed.key)
              AND (placed.kind = 'thought' OR placed.plans > 1)
        ) AS spend
        WHERE placed.pass_number > 0
        GROUP BY placed.pass_number
    )
    SELECT
        pass_number::integer,
        CASE WHEN revises THEN 'revision' WHEN pass_number = 1 THEN 'first' ELSE 'extra' END
            AS kind,
        lead(pass_number) OVER in_order IS NULL AS is_last,
        reused,
        calls,
        tokens,
        cost_usd,
        (lag(confidence) OVER in_order)::float AS confidence_before,
        confidence::float AS confidence_after,
        (confidence - lag(confidence) OVER in_order)::float AS confidence_change,
        (plan_confidence - lag(plan_confidence) OVER in_order)::float AS plan_confidence_change,
        lag(verdict) OVER in_order AS verdict_before,
        verdict AS verdict_after
    FROM summed
    WINDOW in_order AS (ORDER BY pass_number)
) AS pass;

COMMENT ON COLUMN analytics.passes.user_id IS 'The job''s user, if it named one.';
