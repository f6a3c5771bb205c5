-- A session that sets `ponder.notifications` is told each payload, and sends it after the commit.
-- Postgres would otherwise keep all other senders waiting until that commit was on disk.
CREATE OR REPLACE FUNCTION ponder.add_event(
    job uuid, kind text, step integer DEFAULT NULL, fault jsonb DEFAULT NULL, more jsonb DEFAULT NULL
) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    -- Any login may listen, so this is not the ID itself.
    payload text := left(encode(sha256(uuid_send(job)), 'hex'), 16);
BEGIN
    INSERT INTO ponder.events (job_id, number, type, run, step_number, error, data)
    SELECT job, (SELECT coalesce(max(number), 0) + 1 FROM ponder.events WHERE job_id = job),
        kind, run, step, fault, more
    FROM ponder.jobs WHERE id = job;
    IF current_setting('ponder.notifications', true) = 'own' THEN
        RAISE INFO USING ERRCODE = 'PN001', MESSAGE = payload;
    ELSE
        PERFORM pg_notify('ponder_events', payload);
    END IF;
END $$;

-- What it takes to run a job. A later revision may add keys.
CREATE FUNCTION ponder.job_row(job uuid) RETURNS json
LANGUAGE plpgsql AS $$
BEGIN
    RETURN (
        SELECT to_json(own) FROM (
            SELECT j.id, j.tenant_id, t.name AS tenant, t.tools AS tenant_tools, all_needs AS needs,
                (
                    SELECT name FROM ponder.workers
                    WHERE name = j.private_worker AND expires_at > statement_timestamp()
                        AND (offers @> all_needs) IS NOT FALSE
                ) AS private_worker,
                j.status, j.run, j.mode, j.strategy_version, j.options, j.model, j.role,
                j.waiting_for, j.on_budget, j.priority, j.deadline, j.traceparent, j.stream_answer,
                j.query, j.parts, j.history, j.inherited, j.output_schema, j.tools, j.lineage,
                j.sealed, j.end_user, j.rehearsal, j.pruned_at IS NOT NULL AS pruned,
                j.parent_id IS NOT NULL AND NOT j.continues AS may_repeat
            FROM ponder.jobs j JOIN ponder.tenants t ON t.id = j.tenant_id,
                ponder.needs(j.mode, j.strategy_version, j.needs) AS all_needs
            WHERE j.id = job
        ) AS own
    );
END $$;

-- Makes many jobs' writes in one commit. Each names its `job` and one of the functions `write_*`,
-- with what that is `given`, and the `usd` that it may reserve. Gives each one's result in turn.
-- Unless it is `patient`, it passes over a write that would wait for its job, or long for a budget.
CREATE FUNCTION ponder.write_together(writes jsonb, patient boolean)
RETURNS TABLE (made boolean, result json)
-- Every row is found by a key. So one plan serves for all, even one made while a table was small.
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
LANGUAGE plpgsql AS $$
DECLARE
    each record;
    passed_over uuid[] := '{}';
BEGIN
    IF patient THEN
        PERFORM FROM ponder.jobs WHERE id = (writes -> 0 ->> 'job')::uuid FOR NO KEY UPDATE;
    ELSE
        SET LOCAL lock_timeout = '100ms';
    END IF;
    -- Budgets come first and in order. Then nothing that their holders need is held while waiting.
    FOR each IN
        SELECT t.id, sum(usd) AS usd, array_agg(job) AS jobs
        FROM jsonb_to_recordset(writes) AS write (job uuid, usd numeric),
            LATERAL (SELECT tenant_id FROM ponder.jobs WHERE id = job LIMIT 1) AS j,
            LATERAL (SELECT id, budget_usd FROM ponder.tenants WHERE id = tenant_id LIMIT 1) AS t
        WHERE usd IS NOT NULL AND t.budget_usd IS NOT NULL GROUP BY t.id ORDER BY t.id
    LOOP
        BEGIN
            CONTINUE WHEN ponder.lock_budget(each.id, each.usd);
        EXCEPTION WHEN lock_not_available THEN
        END;
        passed_over := passed_over || each.jobs;
    END LOOP;
    IF NOT patient THEN
        SET LOCAL lock_timeout = '500ms';  -- A heartbeat may hold a stage's row until it commits.
    END IF;

    FOR each IN SELECT * FROM jsonb_to_recordset(writes) AS (job uuid, name text, given jsonb) LOOP
        PERFORM FROM ponder.jobs WHERE id = each.job AND id <> ALL (passed_over)
        FOR NO KEY UPDATE SKIP LOCKED;
        made := FOUND;
        result := CASE WHEN made THEN CASE each.name
            WHEN 'claim' THEN ponder.write_claim(each.job, each.given)
            WHEN 'step' THEN ponder.write_step(each.job, each.given)
            WHEN 'call' THEN ponder.write_call(each.job, each.given)
            WHEN 'outcome' THEN ponder.write_outcome(each.given)
            WHEN 'link' THEN ponder.write_link(each.job, each.given)
            WHEN 'advance' THEN ponder.write_advance(each.job, each.given)
        END END;
        RETURN NEXT;
    END LOOP;
END $$;

-- The job is locked. These are the usual cases of transitions in `ponder.store.work`, whose rules
-- they repeat, and each gives null where it does not apply. An outcome always applies.

-- Leases a stage, if it is pending and its time has come.
CREATE FUNCTION ponder.write_claim(job uuid, given jsonb) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    lease record;
BEGIN
    UPDATE ponder.stages SET
        status = 'running', fence = fence + 1, worker = given ->> 'worker',
        due_at = clock_timestamp() + make_interval(secs => (given -> 'seconds')::float),
        started_at = coalesce(started_at, statement_timestamp())
    WHERE job_id = job AND key = given ->> 'stage' AND status = 'pending'
        AND (not_before IS NULL OR not_before <= statement_timestamp())
    RETURNING fence, lost_leases, created_at INTO lease;
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;
    RETURN json_build_object('lease', lease, 'job', ponder.job_row(job), 'setbacks', (
        SELECT coalesce(json_object_agg(subject, seconds), '{}')
        FROM ponder.setbacks, extract(epoch FROM until - statement_timestamp()) AS seconds
        WHERE seconds > 0
    ));
END $$;

-- Whether the lease that a write is given is current.
CREATE FUNCTION ponder.is_held(job uuid, given jsonb) RETURNS boolean
LANGUAGE sql AS $$
    SELECT ponder.hold(job, given ->> 'stage', (given -> 'fence')::integer)
$$;

CREATE FUNCTION ponder.write_step(job uuid, given jsonb) RETURNS json
LANGUAGE plpgsql AS $$
BEGIN
    RETURN CASE WHEN ponder.is_held(job, given) THEN ponder.add_step(given -> 'step') END;
END $$;

-- Opens a model's call, if nothing is paused and every cap has what it `needs`, with no wait.
CREATE FUNCTION ponder.write_call(job uuid, given jsonb) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    own ponder.jobs;
    key bigint;
BEGIN
    IF NOT ponder.is_held(job, given) OR EXISTS (
        SELECT FROM ponder.pauses WHERE (kind, name)
            IN (('tenant', given ->> 'tenant'), ('model', given -> 'call' ->> 'model'))
    ) THEN
        RETURN NULL;
    END IF;
    SELECT * INTO own FROM ponder.jobs WHERE id = job;
    FOREACH key IN ARRAY ponder.cap_locks(own) LOOP
        IF NOT pg_try_advisory_xact_lock(key) THEN
            RETURN NULL;
        END IF;
    END LOOP;
    PERFORM FROM ponder.allowances(own) WHERE (now >= (given ->> 'needs')::numeric) IS NOT TRUE;
    IF FOUND THEN
        RETURN NULL;
    END IF;
    RETURN ponder.open_call(given -> 'call', given -> 'step', given -> 'parts');
END $$;

CREATE FUNCTION ponder.write_outcome(given jsonb) RETURNS json
LANGUAGE plpgsql AS $$
BEGIN
    RETURN to_json(ponder.close_call((given ->> 'call')::uuid, given -> 'outcome', given -> 'told'));
END $$;

-- Adds the next link of a chain as sent. It completes the stage before it, or else ends an advance
-- that found no stage unfinished and is owed no other.
CREATE FUNCTION ponder.write_link(job uuid, given jsonb) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    added record;
BEGIN
    IF given ? 'stage' THEN
        IF NOT ponder.is_held(job, given) THEN
            RETURN NULL;
        END IF;
        UPDATE ponder.stages SET
            status = 'completed', output = (given ->> 'output')::json,
            finished_at = statement_timestamp()
        WHERE job_id = job AND key = given ->> 'stage';
    ELSE
        UPDATE ponder.jobs SET advancing_until = NULL, lost_advances = 0
        WHERE id = job AND status = 'running' AND advance_fence = (given -> 'fence')::integer
            AND advancing_until IS NOT NULL AND advance_by IS NULL
            AND NOT EXISTS (
                SELECT FROM ponder.stages
                WHERE job_id = job AND status NOT IN ('completed', 'dropped') AND NOT caught
            );
    END IF;
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;
    INSERT INTO ponder.stages (job_id, key, kind, position, due_at)
    SELECT job, given ->> 'key', given ->> 'kind', coalesce(max(position), -1) + 1,
        statement_timestamp() + make_interval(secs => (given -> 'resend_seconds')::float)
    FROM ponder.stages WHERE job_id = job
    RETURNING position, created_at INTO added;
    RETURN to_json(added);
END $$;

-- Leases a job's advance, if one is owed and no other worker is making one.
CREATE FUNCTION ponder.write_advance(job uuid, given jsonb) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    fence integer;
BEGIN
    UPDATE ponder.jobs SET advance_by = NULL, advance_fence = advance_fence + 1,
        advancing_until = clock_timestamp() + make_interval(secs => (given -> 'seconds')::float)
    WHERE id = job AND status = 'running' AND advance_by IS NOT NULL AND advancing_until IS NULL
    RETURNING advance_fence INTO fence;
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;
    RETURN json_build_object('fence', fence, 'job', ponder.job_row(job));
END $$;
