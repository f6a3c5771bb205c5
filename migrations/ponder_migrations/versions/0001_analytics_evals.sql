-- `ponder eval` marks its jobs in their metadata, and gives each grade as feedback. Any caller can
-- write both, so nothing here is cast from them.
CREATE VIEW analytics.eval_results WITH (security_barrier) AS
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
    bool_and(verdict.correct) FILTER (WHERE job.mode = 'plain')
        OVER (PARTITION BY job.tenant, mark.name, job.model, mark.question) AS plain_correct,
    chain.confidence,
    job.status,
    chain.error_code,
    chain.total_tokens AS tokens,
    chain.total_cost_usd AS cost_usd,
    CASE WHEN job.status = 'completed' THEN busy.ms END AS latency_ms,
    job.created_at
FROM ponder_visible.jobs AS job
JOIN analytics.chains AS chain ON chain.request_id = job.id
CROSS JOIN LATERAL (
    SELECT job.metadata -> 'eval' ->> 'name' AS name,
           job.metadata -> 'eval' ->> 'question' AS question
) AS mark
LEFT JOIN LATERAL (
    SELECT score, substr(comment, length('Eval expected: ') + 1) AS expected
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
-- A fork inherits the mark, but is no part of the eval.
WHERE mark.name IS NOT NULL AND mark.question IS NOT NULL AND job.parent_id IS NULL;

COMMENT ON VIEW analytics.eval_results IS 'One row for each job of an eval, with its latest grade.';
COMMENT ON COLUMN analytics.eval_results.request_id IS 'The job''s request ID.';
COMMENT ON COLUMN analytics.eval_results.tenant IS 'The tenant''s name.';
COMMENT ON COLUMN analytics.eval_results.eval IS 'The eval''s name.';
COMMENT ON COLUMN analytics.eval_results.question IS
    'A key that the jobs for one question share, whatever their mode and model.';
COMMENT ON COLUMN analytics.eval_results.row_id IS 'The row''s id when the job was submitted.';
COMMENT ON COLUMN analytics.eval_results.variant IS
    'A key that the jobs with the same mode, model, options and tools share.';
COMMENT ON COLUMN analytics.eval_results.mode IS 'The strategy that the job follows.';
COMMENT ON COLUMN analytics.eval_results.model IS 'The job''s model.';
COMMENT ON COLUMN analytics.eval_results.options IS 'The mode''s options, with their defaults.';
COMMENT ON COLUMN analytics.eval_results.query IS 'The question''s text.';
COMMENT ON COLUMN analytics.eval_results.expected IS
    'The accepted answers, as the text of a JSON list. Null until an answer is graded.';
COMMENT ON COLUMN analytics.eval_results.answer IS 'Null until the job completes.';
COMMENT ON COLUMN analytics.eval_results.correct IS
    'False too if the job failed or was cancelled. Null if unfinished, out of budget or ungraded.';
COMMENT ON COLUMN analytics.eval_results.plain_correct IS
    'Whether one plain call to the same model got this question right.';
COMMENT ON COLUMN analytics.eval_results.confidence IS 'In the answer, from 0 to 1, if it has one.';
COMMENT ON COLUMN analytics.eval_results.status IS 'The job''s status.';
COMMENT ON COLUMN analytics.eval_results.error_code IS 'Why the job failed or waits.';
COMMENT ON COLUMN analytics.eval_results.tokens IS 'Input and output tokens, over all calls.';
COMMENT ON COLUMN analytics.eval_results.cost_usd IS
    'The cost of all calls. Null if any reply''s price is unknown.';
COMMENT ON COLUMN analytics.eval_results.latency_ms IS
    'How long a completed job had a call in flight. Time queued or interrupted is left out.';
COMMENT ON COLUMN analytics.eval_results.created_at IS 'When the job was submitted.';

CREATE VIEW analytics.evals WITH (security_barrier) AS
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
    brier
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
        avg((confidence::numeric - correct::integer) ^ 2)::float AS brier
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

COMMENT ON VIEW analytics.evals IS
    'One row for each mode, model and set of options in an eval, over every job that it ever ran.';
COMMENT ON COLUMN analytics.evals.tenant IS 'The tenant''s name.';
COMMENT ON COLUMN analytics.evals.eval IS 'The eval''s name.';
COMMENT ON COLUMN analytics.evals.variant IS 'The key of the mode, model, options and tools.';
COMMENT ON COLUMN analytics.evals.mode IS 'The strategy that the jobs follow.';
COMMENT ON COLUMN analytics.evals.model IS 'The jobs'' model.';
COMMENT ON COLUMN analytics.evals.options IS 'The mode''s options, with their defaults.';
COMMENT ON COLUMN analytics.evals.jobs IS 'The jobs submitted, unfinished ones included.';
COMMENT ON COLUMN analytics.evals.graded IS 'The jobs that count as right or wrong.';
COMMENT ON COLUMN analytics.evals.correct IS 'The jobs that gave an accepted answer.';
COMMENT ON COLUMN analytics.evals.failed IS 'The jobs that count as wrong for giving no answer.';
COMMENT ON COLUMN analytics.evals.accuracy IS 'correct over graded.';
COMMENT ON COLUMN analytics.evals.accuracy_low IS 'The low end of its 95 percent Wilson interval.';
COMMENT ON COLUMN analytics.evals.accuracy_high IS 'The high end of that interval.';
COMMENT ON COLUMN analytics.evals.paired IS 'The questions graded both here and for plain.';
COMMENT ON COLUMN analytics.evals.difference_from_plain IS
    'Accuracy less that of one plain call to the same model, on the paired questions.';
COMMENT ON COLUMN analytics.evals.cost_usd IS 'Of all the jobs. Null if any price is unknown.';
COMMENT ON COLUMN analytics.evals.mean_cost_usd IS 'Of a graded job. Null if any price is unknown.';
COMMENT ON COLUMN analytics.evals.median_latency_ms IS 'Of the completed jobs.';
COMMENT ON COLUMN analytics.evals.p95_latency_ms IS 'The 95th percentile, interpolated.';
COMMENT ON COLUMN analytics.evals.brier IS
    'The mean squared gap between confidence and being right, where there is a confidence.';
