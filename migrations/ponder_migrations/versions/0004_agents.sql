ALTER TABLE ponder.tenants ADD COLUMN modes text[], ADD COLUMN tools text[];

ALTER TABLE ponder.jobs
    ADD COLUMN continues boolean DEFAULT false NOT NULL,
    ADD COLUMN lineage uuid[] DEFAULT '{}' NOT NULL,
    ADD COLUMN sealed boolean DEFAULT false NOT NULL,
    DROP CONSTRAINT jobs_waiting_for_is_known,
    ADD CONSTRAINT jobs_waiting_for_is_known CHECK (
        waiting_for IN ('approval', 'tool_result', 'budget', 'operator', 'time', 'answer', 'child')
    );

ALTER TABLE ponder.stages ADD COLUMN caught boolean DEFAULT false NOT NULL;

ALTER TABLE ponder.waits
    ADD COLUMN question text,
    ADD COLUMN answer_schema jsonb,
    ADD COLUMN answer json,
    DROP CONSTRAINT waits_waiting_for_is_known,
    ADD CONSTRAINT waits_waiting_for_is_known CHECK (
        waiting_for IN ('approval', 'tool_result', 'budget', 'operator', 'time', 'answer', 'child')
    ),
    DROP CONSTRAINT waits_decision_is_known,
    ADD CONSTRAINT waits_decision_is_known CHECK (
        decision IN (
            'approved', 'rejected', 'expired', 'supplied', 'retried', 'settled', 'answered', 'ended'
        )
    );

-- A child's end makes its parent's wait due. It cannot lock its parent, which is locked first.
CREATE FUNCTION ponder.tell_parent() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE ponder.waits SET expires_at = NEW.finished_at WHERE id = NEW.id AND decision IS NULL;
    RETURN NULL;
END $$;

CREATE TRIGGER jobs_tell_parent AFTER UPDATE OF finished_at ON ponder.jobs FOR EACH ROW
WHEN (NEW.finished_at IS NOT NULL AND cardinality(NEW.lineage) > 0)
EXECUTE FUNCTION ponder.tell_parent();

-- A job and all the children below it take turns on this, given the ID of the topmost.
CREATE FUNCTION ponder.lock_family(top uuid) RETURNS void
LANGUAGE sql AS $$
    SELECT pg_advisory_xact_lock(uuid_hash_extended(top, 0))
$$;

-- What is left under a job's own cap and those of the jobs above it. Each covers all below it.
CREATE FUNCTION ponder.job_allowances(job uuid)
RETURNS TABLE (at_best numeric, now numeric, cap text)
LANGUAGE sql STABLE AS $$
    SELECT
        capped.budget_usd - spent.landed,
        capped.budget_usd - spent.total,
        CASE capped.id WHEN job THEN 'the job''s budget' ELSE 'the budget of job ' || capped.id END
    FROM ponder.jobs AS own
    JOIN ponder.jobs AS capped ON capped.id = ANY (own.lineage || own.id)
    CROSS JOIN LATERAL (
        SELECT coalesce(sum(amount) FILTER (WHERE call.status <> 'pending'), 0) AS landed,
            coalesce(sum(amount), 0) AS total
        FROM ponder.jobs AS member
        JOIN ponder.calls AS call ON call.job_id = member.id,
            coalesce(cost_usd, reserved_usd) AS amount
        WHERE member.root_id = capped.root_id AND capped.id = ANY (member.lineage || member.id)
    ) AS spent
    WHERE own.id = job AND capped.budget_usd IS NOT NULL
$$;

-- What is left under each of a job's caps: if the calls in flight cost nothing, and with their
-- reservations held. Nothing else is reserved under any of them until the commit.
CREATE OR REPLACE FUNCTION ponder.lock_allowances(job uuid)
RETURNS TABLE (at_best numeric, now numeric, cap text)
LANGUAGE plpgsql AS $$
DECLARE
    own record;
    tenant record;
BEGIN
    SELECT budget_usd, tenant_id, lineage INTO own FROM ponder.jobs WHERE id = job;
    IF own.budget_usd IS NOT NULL OR cardinality(own.lineage) > 0 THEN
        PERFORM ponder.lock_family(coalesce(own.lineage[1], job));
        RETURN QUERY SELECT * FROM ponder.job_allowances(job);
    END IF;
    SELECT budget_usd, budget_period INTO tenant FROM ponder.tenants
    WHERE id = own.tenant_id AND budget_usd IS NOT NULL FOR NO KEY UPDATE;
    IF FOUND THEN
        RETURN QUERY SELECT
            tenant.budget_usd - committed,
            tenant.budget_usd - committed - in_flight,
            'the tenant''s ' || tenant.budget_period || ' budget'
        FROM ponder.spent(own.tenant_id, tenant.budget_period);
    END IF;
END $$;

-- A sealed job's request and result are for admins alone.
CREATE OR REPLACE VIEW ponder_visible.jobs AS
SELECT
    job.id, tenant_id, idempotency_key, request_digest, parent_id, root_id, task_id, agent_id,
    metadata,
    CASE WHEN as_admin OR NOT sealed THEN query ELSE '[hidden]' END AS query,
    CASE WHEN as_admin OR NOT sealed THEN history END AS history,
    inherited, output_schema, tools, role, mode, strategy_version,
    CASE WHEN as_admin OR NOT sealed THEN options END AS options,
    model, budget_usd, on_budget, needed_usd, deadline, priority, stream_answer, private_worker,
    status, waiting_for, run, advance_by,
    CASE WHEN as_admin OR NOT sealed THEN result END AS result,
    error, created_at, finished_at, pruned_at, traceparent,
    tenant.name AS tenant,
    tenant.as_admin
FROM ponder.jobs AS job
JOIN ponder_visible.tenants AS tenant ON tenant.id = job.tenant_id;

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
    CASE WHEN shown.whole THEN wait.answer::jsonb END AS answer
FROM ponder_visible.jobs AS job
JOIN ponder.waits AS wait ON wait.job_id = job.id
JOIN ponder.steps AS step ON (step.job_id, step.number) = (wait.job_id, wait.step_number)
CROSS JOIN LATERAL (SELECT job.as_admin OR step.visibility = 'full' AS whole) AS shown;

COMMENT ON VIEW analytics.waits IS
    'One row for each wait for a person, the caller, a time or a child.';
COMMENT ON COLUMN analytics.waits.wait_id IS
    'The wait''s ID. That is also a child''s request ID, or the correlation_id of a tool''s call.';
COMMENT ON COLUMN analytics.waits.waiting_for IS
    'approval, tool_result, operator, time, answer or child.';
COMMENT ON COLUMN analytics.waits.tool IS 'The tool''s name, if the wait is for one.';
COMMENT ON COLUMN analytics.waits.decision IS
    'approved, rejected, expired, supplied, retried, settled, answered or ended. Null while open.';
COMMENT ON COLUMN analytics.waits.expires_at IS 'When the wait ends by itself, if ever.';
COMMENT ON COLUMN analytics.waits.question IS
    'What a strategy asked. Null if you may not read that step in full.';
COMMENT ON COLUMN analytics.waits.answer IS 'The answer to that question.';
COMMENT ON COLUMN analytics.chains.parent_id IS
    'The job that this one continues, was forked from, or is a child of.';
COMMENT ON COLUMN analytics.chains.root_id IS
    'The first job of its family. Linked jobs, forks and children share it.';
COMMENT ON COLUMN analytics.chains.waiting_for IS
    'What a waiting job needs: approval, tool_result, budget, operator, time, answer or child.';
