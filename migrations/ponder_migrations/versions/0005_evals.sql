-- A rehearsal is text, because jsonb would reorder the fields of a canned result. Pruning removes
-- it, and keeps the names of the tools.
ALTER TABLE ponder.jobs
    ADD COLUMN rehearsal text,
    ADD COLUMN canned_tools text[] NOT NULL DEFAULT '{}';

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
    stored.canned_tools
FROM ponder_visible.jobs AS job
JOIN ponder.jobs AS stored ON stored.id = job.id
JOIN analytics.chains AS chain ON chain.request_id = job.id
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

COMMENT ON COLUMN analytics.eval_results.variant IS
    'A key that jobs share if they are run alike: one strategy, prompts, model, options and tools.';
COMMENT ON COLUMN analytics.eval_results.plain_correct IS
    'Whether the latest plain call to the same model got this question right.';
COMMENT ON COLUMN analytics.eval_results.strategy_version IS 'The version of the strategy.';
COMMENT ON COLUMN analytics.eval_results.grader IS
    'The graders or assertions that gave the grade. Null until an answer is graded.';
COMMENT ON COLUMN analytics.eval_results.graded_by IS
    'model-labelled if a judge gave the grade, and code otherwise. Null until it is graded.';
COMMENT ON COLUMN analytics.eval_results.judge_model IS
    'The model that gave a model-labelled grade.';
COMMENT ON COLUMN analytics.eval_results.canned_tools IS
    'The tools that gave canned results, and did not run.';

CREATE OR REPLACE VIEW analytics.evals WITH (security_barrier) AS
SELECT
    tenant,
    eval,
    variant,
    mode,
    model,
    options,
    jobs,
    graded,
    correct,
    failed,
    correct::float / nullif(graded, 0) AS accuracy,
    round((wilson.centre - wilson.margin)::numeric, 6)::float AS accuracy_low,
    round((wilson.centre + wilson.margin)::numeric, 6)::float AS accuracy_high,
    paired,
    difference_from_plain,
    cost_usd,
    mean_cost_usd,
    median_latency_ms,
    p95_latency_ms,
    brier,
    strategy_version,
    model_labelled,
    last_job_at
FROM (
    SELECT
        tenant, eval, variant, mode, model, options,
        count(*) AS jobs,
        count(correct) AS graded,
        count(*) FILTER (WHERE correct) AS correct,
        count(correct) FILTER (WHERE status <> 'completed') AS failed,
        count(correct = plain_correct) AS paired,
        avg(correct::integer - plain_correct::integer)::float AS difference_from_plain,
        CASE WHEN count(cost_usd) = count(*) THEN sum(cost_usd) END AS cost_usd,
        CASE WHEN count(cost_usd) = count(*) THEN
            round(avg(cost_usd) FILTER (WHERE correct IS NOT NULL), 12)
        END AS mean_cost_usd,
        percentile_cont(0.5) WITHIN GROUP (ORDER BY latency_ms) AS median_latency_ms,
        percentile_cont(0.95) WITHIN GROUP (ORDER BY latency_ms) AS p95_latency_ms,
        avg((confidence::numeric - correct::integer) ^ 2)::float AS brier,
        max(strategy_version) AS strategy_version,
        count(*) FILTER (WHERE graded_by = 'model-labelled') AS model_labelled,
        max(created_at) AS last_job_at
    FROM analytics.eval_results
    GROUP BY tenant, eval, variant, mode, model, options
) AS totals
LEFT JOIN LATERAL (
    SELECT
        (correct + z ^ 2 / 2) / (graded + z ^ 2) AS centre,
        z * sqrt(correct::float * (graded - correct) / nullif(graded, 0) + z ^ 2 / 4)
            / (graded + z ^ 2) AS margin
    FROM (VALUES (1.959963984540054::float)) AS normal (z)
) AS wilson ON graded > 0;

COMMENT ON COLUMN analytics.evals.variant IS 'A key that jobs share if they are run alike.';
COMMENT ON COLUMN analytics.evals.strategy_version IS 'The version of the strategy.';
COMMENT ON COLUMN analytics.evals.model_labelled IS
    'The grades that a judge gave, which are model-labelled.';
COMMENT ON COLUMN analytics.evals.last_job_at IS 'When its latest job was submitted.';

CREATE VIEW analytics.eval_judgements WITH (security_barrier) AS
SELECT
    job.id AS request_id,
    job.tenant,
    job.metadata -> 'eval' ->> 'name' AS eval,
    job.model,
    job.status,
    chain.answer AS verdict,
    chain.total_cost_usd AS cost_usd,
    job.created_at
FROM ponder_visible.jobs AS job
JOIN analytics.chains AS chain ON chain.request_id = job.id
WHERE job.metadata -> 'eval' ->> 'judge' IS NOT NULL AND job.parent_id IS NULL;

COMMENT ON VIEW analytics.eval_judgements IS
    'One row for each job of an eval''s judge. Its verdicts are model-labelled.';
COMMENT ON COLUMN analytics.eval_judgements.request_id IS 'The job''s request ID.';
COMMENT ON COLUMN analytics.eval_judgements.tenant IS 'The tenant''s name.';
COMMENT ON COLUMN analytics.eval_judgements.eval IS 'The eval''s name.';
COMMENT ON COLUMN analytics.eval_judgements.model IS 'The judge.';
COMMENT ON COLUMN analytics.eval_judgements.status IS 'The job''s status.';
COMMENT ON COLUMN analytics.eval_judgements.verdict IS
    'The judge''s words, which begin with PASS or FAIL. Null until the job completes.';
COMMENT ON COLUMN analytics.eval_judgements.cost_usd IS
    'No other view of evals includes it. Null if the price is unknown.';
COMMENT ON COLUMN analytics.eval_judgements.created_at IS 'When the job was submitted.';
