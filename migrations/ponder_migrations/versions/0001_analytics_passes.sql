CREATE VIEW analytics.passes WITH (security_barrier) AS
SELECT job.id AS request_id, job.tenant, job.mode, job.model, job.status AS job_status, pass.*,
    (SELECT avg(score) FROM ponder.feedback WHERE job_id = job.id) AS feedback_score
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

COMMENT ON VIEW analytics.passes IS
    'One row for each thought pass or revision: what it cost, and what it changed.';
COMMENT ON COLUMN analytics.passes.request_id IS 'The job''s request ID.';
COMMENT ON COLUMN analytics.passes.tenant IS 'The tenant''s name.';
COMMENT ON COLUMN analytics.passes.mode IS 'The strategy that the job follows.';
COMMENT ON COLUMN analytics.passes.model IS 'The job''s model. A stage may be set to use another.';
COMMENT ON COLUMN analytics.passes.job_status IS 'The status of the job.';
COMMENT ON COLUMN analytics.passes.pass_number IS
    'Counts 1, 2, 3 within the job. Dropped passes have no row.';
COMMENT ON COLUMN analytics.passes.kind IS
    'first, extra (a later pass before any plan) or revision (a pass after a plan).';
COMMENT ON COLUMN analytics.passes.is_last IS 'True if no pass of the job follows it.';
COMMENT ON COLUMN analytics.passes.reused IS
    'True if a fork took the thought from its parent, and did not pay for it.';
COMMENT ON COLUMN analytics.passes.calls IS
    'The thought''s calls and, in a revision, those of the new plan and its critics.';
COMMENT ON COLUMN analytics.passes.tokens IS 'Input and output tokens, over those calls.';
COMMENT ON COLUMN analytics.passes.cost_usd IS
    'What those calls cost. Null if any reply''s price is unknown.';
COMMENT ON COLUMN analytics.passes.confidence_before IS 'The previous thought''s confidence.';
COMMENT ON COLUMN analytics.passes.confidence_after IS 'This thought''s confidence.';
COMMENT ON COLUMN analytics.passes.confidence_change IS 'confidence_after less confidence_before.';
COMMENT ON COLUMN analytics.passes.plan_confidence_change IS
    'In a revision, the new plan''s confidence less the old one''s.';
COMMENT ON COLUMN analytics.passes.verdict_before IS
    'In a revision, the verdict on the plan that it replaced.';
COMMENT ON COLUMN analytics.passes.verdict_after IS
    'On the plan that followed: revise if any critic said so, accept if all did.';
COMMENT ON COLUMN analytics.passes.feedback_score IS
    'The mean of the whole job''s feedback. Null if it has none.';

-- Feedback is given once a job has ended, so a pass's effect on it shows only between jobs.
CREATE VIEW analytics.pass_value WITH (security_barrier) AS
WITH summed AS (
    SELECT
        tenant,
        mode,
        model,
        pass_number,
        kind,
        count(*) AS jobs,
        round(avg(cost_usd) FILTER (WHERE NOT reused), 8) AS mean_cost_usd,
        avg(confidence_change::numeric) FILTER (WHERE NOT reused) AS mean_confidence_change,
        avg((verdict_before = 'accept')::integer) AS accepted_before,
        avg((verdict_after = 'accept')::integer) AS accepted_after,
        count(feedback_score) FILTER (WHERE is_last) AS rated,
        sum(feedback_score::numeric) FILTER (WHERE is_last) AS scores
    FROM analytics.passes
    WHERE job_status = 'completed'
    GROUP BY tenant, mode, model, pass_number, kind
),
compared AS (
    SELECT
        *,
        CASE WHEN kind = 'revision' THEN accepted_before
             ELSE max(accepted_after) FILTER (WHERE kind <> 'revision') OVER one_pass_fewer
        END AS accepted_without,
        scores / rated AS feedback_with,
        coalesce(sum(rated) OVER one_pass_fewer, 0)::bigint AS rated_without,
        sum(scores) OVER one_pass_fewer / sum(rated) OVER one_pass_fewer AS feedback_without
    FROM summed
    WINDOW one_pass_fewer AS (
        PARTITION BY tenant, mode, model
        ORDER BY pass_number RANGE BETWEEN 1 PRECEDING AND 1 PRECEDING
    )
)
SELECT
    tenant,
    mode,
    model,
    pass_number,
    kind,
    jobs,
    mean_cost_usd,
    round(mean_confidence_change, 4)::float AS mean_confidence_change,
    round(accepted_after, 4)::float AS accepted_with,
    round(accepted_without, 4)::float AS accepted_without,
    rated AS rated_with,
    rated_without,
    round(feedback_with, 4)::float AS feedback_with,
    round(feedback_without, 4)::float AS feedback_without,
    round(feedback_with - feedback_without, 4)::float AS feedback_change
FROM compared;

COMMENT ON VIEW analytics.pass_value IS
    'What each pass or revision cost and changed on average, over completed jobs.';
COMMENT ON COLUMN analytics.pass_value.tenant IS 'The tenant''s name.';
COMMENT ON COLUMN analytics.pass_value.mode IS 'The strategy that the job follows.';
COMMENT ON COLUMN analytics.pass_value.model IS
    'The job''s model. A stage may be set to use another.';
COMMENT ON COLUMN analytics.pass_value.pass_number IS 'Which pass of its job it was.';
COMMENT ON COLUMN analytics.pass_value.kind IS
    'first, extra (a later pass before any plan) or revision (a pass after a plan).';
COMMENT ON COLUMN analytics.pass_value.jobs IS 'The completed jobs that had this pass.';
COMMENT ON COLUMN analytics.pass_value.mean_cost_usd IS
    'Its mean cost, where that is known and the pass was not reused.';
COMMENT ON COLUMN analytics.pass_value.mean_confidence_change IS
    'Its mean change to the thought''s confidence, where it was not reused.';
COMMENT ON COLUMN analytics.pass_value.accepted_with IS
    'The share of plans made straight after it that every critic accepted.';
COMMENT ON COLUMN analytics.pass_value.accepted_without IS
    'The same share of the plans it replaced, or of first plans made a pass sooner.';
COMMENT ON COLUMN analytics.pass_value.rated_with IS
    'The jobs with feedback that stopped after this pass.';
COMMENT ON COLUMN analytics.pass_value.rated_without IS
    'The jobs with feedback that stopped one pass sooner.';
COMMENT ON COLUMN analytics.pass_value.feedback_with IS
    'The mean feedback of the jobs that stopped after this pass.';
COMMENT ON COLUMN analytics.pass_value.feedback_without IS
    'The mean feedback of the jobs that stopped one pass sooner.';
COMMENT ON COLUMN analytics.pass_value.feedback_change IS
    'feedback_with less feedback_without. It compares different jobs.';
