-- A session that sets `ponder.notifications` sends each payload itself, after the commit. Postgres
-- would otherwise keep all other senders waiting until that commit was on disk. With `own` it is
-- told the payloads, and with `known` it needs no telling.
CREATE OR REPLACE FUNCTION ponder.add_event(
    job uuid, kind text, step integer DEFAULT NULL, fault jsonb DEFAULT NULL, more jsonb DEFAULT NULL
) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    sender text := current_setting('ponder.notifications', true);
    payload text;
BEGIN
    INSERT INTO ponder.events (job_id, number, type, run, step_number, error, data)
    SELECT job, (SELECT coalesce(max(number), 0) + 1 FROM ponder.events WHERE job_id = job),
        kind, run, step, fault, more
    FROM ponder.jobs WHERE id = job;
    IF sender = 'known' THEN
        RETURN;
    END IF;
    -- Any login may listen, so this is not the ID itself.
    payload := left(encode(sha256(uuid_send(job)), 'hex'), 16);
    IF sender = 'own' THEN
        RAISE INFO USING ERRCODE = 'PN001', MESSAGE = payload;
    ELSE
        PERFORM pg_notify('ponder_events', payload);
    END IF;
END $$;

-- Opens a call whose prompt leaves out the parts that came with the call that it `follows`. After a
-- restore, that one may be gone.
CREATE FUNCTION ponder.write_next_call(job uuid, given jsonb) RETURNS json
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM ponder.calls WHERE id = (given ->> 'follows')::uuid;
    RETURN CASE WHEN FOUND THEN ponder.write_call(job, given) END;
END $$;

CREATE OR REPLACE FUNCTION ponder.claimed(job uuid, lease json) RETURNS json
LANGUAGE plpgsql AS $$
BEGIN
    RETURN json_build_object(
        'lease', lease,
        'job', ponder.job_row(job),
        'last_step', (SELECT coalesce(max(number), 0) FROM ponder.steps WHERE job_id = job),
        'setbacks', (
            SELECT coalesce(json_object_agg(subject, seconds), '{}')
            FROM ponder.setbacks, extract(epoch FROM until - statement_timestamp()) AS seconds
            WHERE seconds > 0
        )
    );
END $$;

-- Adds a step whose stage has already used its `number`, if that is the number that it gets.
CREATE FUNCTION ponder.write_foreseen_step(job uuid, given jsonb) RETURNS json
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM ponder.steps WHERE job_id = job
    HAVING coalesce(max(number), 0) + 1 = (given -> 'number')::integer;
    RETURN CASE WHEN FOUND THEN ponder.write_step(job, given) END;
END $$;

-- Makes writes in turn, until one does not apply. Gives the result of the last that it tried.
CREATE FUNCTION ponder.write_series(job uuid, writes jsonb) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    result json;
BEGIN
    FOR place IN 0..jsonb_array_length(writes) - 1 LOOP
        result := ponder.write(writes -> place ->> 'name', job, writes -> place -> 'given');
        EXIT WHEN result IS NULL;
    END LOOP;
    RETURN result;
END $$;

-- Stores the `output` of a locked job's `stage`, or gives false if its lease is not current.
CREATE FUNCTION ponder.complete_stage(job uuid, given jsonb) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE ponder.stages SET
        status = 'completed', output = (given ->> 'output')::json,
        finished_at = statement_timestamp()
    WHERE job_id = job AND key = given ->> 'stage'
        AND fence = (given -> 'fence')::integer AND status = 'running';
    RETURN FOUND;
END $$;

-- Completes a stage of a `parallel`, if each of the job's other unfinished stages is running or
-- sent. The last of the `parallel` leaves the job owed an advance.
CREATE FUNCTION ponder.write_member(job uuid, given jsonb) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    others record;
BEGIN
    SELECT bool_or(status NOT IN ('pending', 'running') OR due_at = 'infinity') AS need_care,
        bool_or(starts_with(key, (given ->> 'parallel') || '/')) AS are_awaited
    INTO others FROM ponder.stages
    WHERE job_id = job AND status NOT IN ('completed', 'dropped') AND NOT caught
        AND key <> given ->> 'stage';
    IF others.need_care THEN
        RETURN NULL;
    ELSIF NOT ponder.complete_stage(job, given) THEN
        RETURN NULL;
    END IF;
    IF others.are_awaited IS NOT TRUE THEN
        UPDATE ponder.jobs SET advance_by = statement_timestamp() + interval '2 s' WHERE id = job;
    END IF;
    RETURN to_json(true);
END $$;

-- Completes a job with its last stage, if no stage was dropped and no webhook is owed the news.
CREATE FUNCTION ponder.write_result(job uuid, given jsonb) RETURNS json
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM ponder.jobs j WHERE id = job AND status = 'running'
        AND NOT EXISTS (SELECT FROM ponder.webhooks WHERE tenant_id = j.tenant_id)
        AND NOT EXISTS (SELECT FROM ponder.stages WHERE job_id = job AND status = 'dropped');
    IF NOT FOUND THEN
        RETURN NULL;
    ELSIF NOT ponder.complete_stage(job, given) THEN
        RETURN NULL;
    END IF;
    PERFORM ponder.add_event(job, 'reasoning.graph.updated');
    UPDATE ponder.jobs SET
        status = 'completed', result = (given ->> 'result')::jsonb, error = NULL,
        advance_by = NULL, advancing_until = NULL, lost_advances = 0,
        finished_at = statement_timestamp()
    WHERE id = job;
    PERFORM ponder.add_event(job, 'reasoning.completed');
    RETURN to_json(true);
END $$;

-- A revision that adds a kind of write replaces only this.
CREATE FUNCTION ponder.write(name text, job uuid, given jsonb) RETURNS json
LANGUAGE sql AS $$
    SELECT CASE name
        WHEN 'claim' THEN ponder.write_claim(job, given)
        WHEN 'step' THEN ponder.write_step(job, given)
        WHEN 'foreseen_step' THEN ponder.write_foreseen_step(job, given)
        WHEN 'call' THEN ponder.write_call(job, given)
        WHEN 'next_call' THEN ponder.write_next_call(job, given)
        WHEN 'outcome' THEN ponder.write_outcome(given)
        WHEN 'link' THEN ponder.write_link(job, given)
        WHEN 'member' THEN ponder.write_member(job, given)
        WHEN 'result' THEN ponder.write_result(job, given)
        WHEN 'advance' THEN ponder.write_advance(job, given)
        WHEN 'series' THEN ponder.write_series(job, given)
    END
$$;

-- Locks the budgets from which writes may reserve, in order, and gives the jobs of any that it cannot.
CREATE FUNCTION ponder.lock_budgets(writes jsonb) RETURNS uuid[]
LANGUAGE plpgsql AS $$
DECLARE
    each record;
    passed_over uuid[] := '{}';
BEGIN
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
    RETURN passed_over;
END $$;

-- Makes many jobs' writes in one commit. Each names its `job` and a `name` that `ponder.write` knows,
-- with what that is `given`, and the `usd` that it may reserve. Gives each one's result in turn.
-- Unless it is `patient`, it passes over a write that would wait for its job, or long for a budget.
-- Its caller sends the notifications. `write_together` is for the releases that do not.
CREATE FUNCTION ponder.write_all(writes jsonb, patient boolean)
RETURNS TABLE (made boolean, result json)
-- Every row is found by a key. So one plan serves for all, even one made while a table was small.
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
LANGUAGE plpgsql AS $$
DECLARE
    passed_over uuid[] := '{}';
    write jsonb;
    job uuid;
    ignored text := set_config('ponder.notifications', 'known', true);  -- PERFORM costs more.
BEGIN
    IF patient THEN
        PERFORM FROM ponder.jobs WHERE id = (writes -> 0 ->> 'job')::uuid FOR NO KEY UPDATE;
    END IF;
    -- Budgets come first. Then nothing that their holders need is held while waiting.
    IF writes @? '$[*].usd ? (@.type() != "null")' THEN
        ignored := set_config('lock_timeout', CASE WHEN patient THEN '0' ELSE '100ms' END, true);
        passed_over := ponder.lock_budgets(writes);
    END IF;
    -- A heartbeat may hold a stage's row until it commits.
    ignored := set_config('lock_timeout', CASE WHEN patient THEN '0' ELSE '500ms' END, true);

    FOR place IN 0..jsonb_array_length(writes) - 1 LOOP
        write := writes -> place;
        job := write ->> 'job';
        PERFORM FROM ponder.jobs WHERE id = job AND id <> ALL (passed_over)
        FOR NO KEY UPDATE SKIP LOCKED;
        made := FOUND;
        result := CASE WHEN made THEN ponder.write(write ->> 'name', job, write -> 'given') END;
        RETURN NEXT;
    END LOOP;
END $$;
