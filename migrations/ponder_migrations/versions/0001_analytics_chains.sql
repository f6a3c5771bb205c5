CREATE VIEW analytics.chains WITH (security_barrier) AS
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
    job.pruned_at
FROM ponder_visible.jobs AS job
-- The result of a stage that ran alone is that stage's step, and is no more visible than the step.
CROSS JOIN LATERAL (
    SELECT CASE
        WHEN job.as_admin OR job.mode NOT IN ('complexity', 'thought', 'planner', 'critic')
            THEN job.result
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
             ELSE coalesce(sum(cost_usd), 0) END AS total_cost_usd
    FROM ponder.calls
    WHERE job_id = job.id
) AS spend ON true;

COMMENT ON VIEW analytics.chains IS 'One row for each job, with its answer and its metrics.';
COMMENT ON COLUMN analytics.chains.request_id IS 'The job''s request ID.';
COMMENT ON COLUMN analytics.chains.parent_id IS
    'The job that this one continues or was forked from.';
COMMENT ON COLUMN analytics.chains.root_id IS
    'The first job of its family. Linked jobs and forks share it.';
COMMENT ON COLUMN analytics.chains.tenant IS 'The tenant''s name.';
COMMENT ON COLUMN analytics.chains.task_id IS 'The caller''s own ID for the task.';
COMMENT ON COLUMN analytics.chains.agent_id IS 'The caller''s own ID for the agent that asked.';
COMMENT ON COLUMN analytics.chains.metadata IS 'The caller''s own JSON object.';
COMMENT ON COLUMN analytics.chains.mode IS 'The strategy that the job follows.';
COMMENT ON COLUMN analytics.chains.model IS 'The job''s model. A stage may be set to use another.';
COMMENT ON COLUMN analytics.chains.strategy_version IS
    'The version of the strategy that the job pinned.';
COMMENT ON COLUMN analytics.chains.priority IS 'Orders a tenant''s queued jobs, highest first.';
COMMENT ON COLUMN analytics.chains.budget_usd IS 'The job''s own ceiling. Null if it has none.';
COMMENT ON COLUMN analytics.chains.status IS
    'queued, running, waiting, completed, failed or cancelled.';
COMMENT ON COLUMN analytics.chains.waiting_for IS
    'What a waiting job needs: approval, tool_result, budget or operator.';
COMMENT ON COLUMN analytics.chains.error_code IS 'Why the job failed or waits.';
COMMENT ON COLUMN analytics.chains.failed_stage IS 'The key of the stage in which that happened.';
COMMENT ON COLUMN analytics.chains.query IS 'The request''s text.';
COMMENT ON COLUMN analytics.chains.answer IS
    'Null until the job completes, or if it is one stage whose step you may not read.';
COMMENT ON COLUMN analytics.chains.confidence IS
    'In the answer, from 0 to 1. Null whenever the answer is.';
COMMENT ON COLUMN analytics.chains.complexity_score IS 'How hard the request looked, from 0 to 1.';
COMMENT ON COLUMN analytics.chains.passes IS
    'The thought passes planned. Each revision adds one more.';
COMMENT ON COLUMN analytics.chains.revisions IS
    'How often the plan was revised. Null if the result has no plan.';
COMMENT ON COLUMN analytics.chains.dropped_stages IS
    'The stages skipped to stay within a budget or a deadline.';
COMMENT ON COLUMN analytics.chains.total_steps IS 'The steps in the chain, hidden ones included.';
COMMENT ON COLUMN analytics.chains.llm_calls IS 'Attempts at a model.';
COMMENT ON COLUMN analytics.chains.tool_calls IS 'Attempts at a tool. A model call is not one.';
COMMENT ON COLUMN analytics.chains.total_tokens IS 'Input and output tokens, over all calls.';
COMMENT ON COLUMN analytics.chains.total_cost_usd IS
    'The cost of all calls. Null if any reply''s price is unknown.';
COMMENT ON COLUMN analytics.chains.feedback_score IS
    'The mean of the job''s feedback, from 0 to 1. Null if it has none.';
COMMENT ON COLUMN analytics.chains.created_at IS 'When the job was submitted.';
COMMENT ON COLUMN analytics.chains.finished_at IS 'When it completed, failed or was cancelled.';
COMMENT ON COLUMN analytics.chains.pruned_at IS
    'When its query, answer and steps were removed, if they were. Its calls and costs stay.';

CREATE VIEW analytics.steps WITH (security_barrier) AS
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
    CASE WHEN shown.outline THEN step.created_at END AS created_at
FROM ponder_visible.jobs AS job
JOIN ponder.steps AS step ON step.job_id = job.id
LEFT JOIN ponder.stages AS stage ON (stage.job_id, stage.key) = (step.job_id, step.stage)
LEFT JOIN ponder.calls AS call ON call.id = step.call_id AND step.type = 'tool_result'
CROSS JOIN LATERAL (
    SELECT
        job.as_admin OR step.visibility = 'full' AS whole,
        job.as_admin OR step.visibility <> 'hidden' AS outline
) AS shown;

COMMENT ON VIEW analytics.steps IS 'One row for each numbered entry in a job''s chain.';
COMMENT ON COLUMN analytics.steps.request_id IS 'The job''s request ID.';
COMMENT ON COLUMN analytics.steps.tenant IS 'The tenant''s name.';
COMMENT ON COLUMN analytics.steps.step_id IS 'The step''s own ID.';
COMMENT ON COLUMN analytics.steps.step_number IS 'Counts 1, 2, 3 within the job, with no gaps.';
COMMENT ON COLUMN analytics.steps.stage IS 'The stage''s key, such as thought.2.';
COMMENT ON COLUMN analytics.steps.stage_kind IS 'The kind of stage, such as thought.';
COMMENT ON COLUMN analytics.steps.type IS
    'thinking, tool_call, tool_result, synthesis, notice, or a custom type.';
COMMENT ON COLUMN analytics.steps.phase IS 'The phase of reasoning, such as strategy_planning.';
COMMENT ON COLUMN analytics.steps.visibility IS
    'full, summary or hidden. Of a hidden step, all but admins see only the number.';
COMMENT ON COLUMN analytics.steps.correlation_id IS
    'Shared by a call''s two steps and its row in calls.';
COMMENT ON COLUMN analytics.steps.sources IS 'The numbers of the steps that this one rests on.';
COMMENT ON COLUMN analytics.steps.content IS
    'The step''s text. Of a summary step, all but admins see the summary.';
COMMENT ON COLUMN analytics.steps.data IS
    'The step''s details. Only admins see those of a step that is not full.';
COMMENT ON COLUMN analytics.steps.tokens IS
    'A call''s tokens, on its result. Zero on other steps, and null where unknown.';
COMMENT ON COLUMN analytics.steps.cost_usd IS
    'A call''s cost, on its result. Zero on other steps, and null where unknown.';
COMMENT ON COLUMN analytics.steps.created_at IS 'When the step was recorded.';

CREATE VIEW analytics.feedback WITH (security_barrier) AS
SELECT
    job.id AS request_id,
    job.tenant,
    job.mode,
    job.model,
    feedback.id AS feedback_id,
    feedback.score,
    feedback.comment,
    feedback.created_at
FROM ponder_visible.jobs AS job
JOIN ponder.feedback ON feedback.job_id = job.id;

COMMENT ON VIEW analytics.feedback IS 'One row for each rating of a job.';
COMMENT ON COLUMN analytics.feedback.request_id IS 'The job''s request ID.';
COMMENT ON COLUMN analytics.feedback.tenant IS 'The tenant''s name.';
COMMENT ON COLUMN analytics.feedback.mode IS 'The strategy that the job follows.';
COMMENT ON COLUMN analytics.feedback.model IS
    'The job''s model. A stage may be set to use another.';
COMMENT ON COLUMN analytics.feedback.feedback_id IS 'The rating''s own ID. A job may have several.';
COMMENT ON COLUMN analytics.feedback.score IS 'From 0, the worst, to 1.';
COMMENT ON COLUMN analytics.feedback.comment IS 'What the caller wrote with the score.';
COMMENT ON COLUMN analytics.feedback.created_at IS 'When the rating was given.';
