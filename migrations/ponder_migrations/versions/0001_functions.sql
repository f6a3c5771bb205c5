-- The writes that every stage makes, so that each takes one round trip. Every statement in a
-- function sees what was committed while an earlier one waited for a lock.
-- A row is passed as JSON, with its columns' names as keys.

-- Locks a job, if the lease on its stage is current. Every write that a stage makes starts here.
CREATE FUNCTION ponder.hold(job uuid, stage text, claimed integer) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    -- Locking the stage too makes Postgres check its newest version after any wait for the job.
    PERFORM FROM ponder.jobs j JOIN ponder.stages s ON s.job_id = j.id
    WHERE j.id = job AND s.key = stage AND s.fence = claimed AND s.status = 'running'
    FOR NO KEY UPDATE;
    RETURN FOUND;
END $$;

-- The caller holds the job's lock, here and in the functions below.
CREATE FUNCTION ponder.add_event(
    job uuid, kind text, step integer DEFAULT NULL, fault jsonb DEFAULT NULL, more jsonb DEFAULT NULL
) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO ponder.events (job_id, number, type, run, step_number, error, data)
    SELECT job, (SELECT coalesce(max(number), 0) + 1 FROM ponder.events WHERE job_id = job),
        kind, run, step, fault, more
    FROM ponder.jobs WHERE id = job;
    -- Any login may listen, so the payload is not the ID itself.
    PERFORM pg_notify('ponder_events', left(encode(sha256(uuid_send(job)), 'hex'), 16));
END $$;

-- Gives the columns that Postgres filled in.
CREATE FUNCTION ponder.add_step(given jsonb) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    step ponder.steps := jsonb_populate_record(NULL::ponder.steps, given);
BEGIN
    step.number := (SELECT coalesce(max(number), 0) + 1 FROM ponder.steps WHERE job_id = step.job_id);
    step.id := gen_random_uuid();
    step.created_at := clock_timestamp();
    INSERT INTO ponder.steps VALUES (step.*);
    PERFORM ponder.add_event(step.job_id, 'reasoning.step', step.number);
    IF step.type = 'consensus' THEN
        PERFORM ponder.add_event(step.job_id, 'reasoning.consensus', step.number);
    END IF;
    RETURN json_build_object('number', step.number, 'id', step.id, 'created_at', step.created_at);
END $$;

-- Moves a call's share of its tenant's day from what it was, which is null for a new call.
CREATE FUNCTION ponder.book(was ponder.calls, call ponder.calls) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    before numeric := coalesce(was.cost_usd, was.reserved_usd, 0);
    after numeric := coalesce(call.cost_usd, call.reserved_usd, 0);
    landed numeric := CASE call.status WHEN 'pending' THEN 0 ELSE after END
        - CASE was.status WHEN 'pending' THEN 0 ELSE before END;
BEGIN
    INSERT INTO ponder.spending AS day (tenant_id, day, committed_usd, in_flight_usd)
    SELECT tenant_id, timezone('UTC', call.started_at)::date, landed, after - before - landed
    FROM ponder.jobs WHERE id = call.job_id
    ON CONFLICT ON CONSTRAINT spending_pkey DO UPDATE SET
        committed_usd = day.committed_usd + excluded.committed_usd,
        in_flight_usd = day.in_flight_usd + excluded.in_flight_usd;
END $$;

-- What a tenant has spent, and has in flight, in the period of its budget.
CREATE FUNCTION ponder.spent(tenant bigint, period text)
RETURNS TABLE (committed numeric, in_flight numeric)
LANGUAGE sql STABLE AS $$
    SELECT coalesce(sum(committed_usd), 0), coalesce(sum(in_flight_usd), 0)
    FROM ponder.spending
    WHERE tenant_id = tenant AND day >= CASE period
        WHEN 'daily' THEN timezone('UTC', statement_timestamp())::date
        WHEN 'monthly' THEN date_trunc('month', timezone('UTC', statement_timestamp()))::date
        ELSE '-infinity'
    END
$$;

-- What is left under each of a job's caps: if the calls in flight cost nothing, and with their
-- reservations held. It locks a tenant that has a cap, so nothing else is reserved until the commit.
CREATE FUNCTION ponder.lock_allowances(job uuid)
RETURNS TABLE (at_best numeric, now numeric, cap text)
LANGUAGE plpgsql AS $$
DECLARE
    own record;
    tenant record;
BEGIN
    SELECT budget_usd, tenant_id INTO own FROM ponder.jobs WHERE id = job;
    IF own.budget_usd IS NOT NULL THEN
        RETURN QUERY SELECT
            own.budget_usd - coalesce(sum(amount) FILTER (WHERE status <> 'pending'), 0),
            own.budget_usd - coalesce(sum(amount), 0),
            'the job''s budget'
        FROM ponder.calls, coalesce(cost_usd, reserved_usd) AS amount WHERE job_id = job;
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

-- Adds a row to the ledger, with its `tool_call` step and the parts of its prompt that are new.
CREATE FUNCTION ponder.open_call(given jsonb, step jsonb, parts jsonb) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    call ponder.calls := jsonb_populate_record(NULL::ponder.calls, given);
    added json;
BEGIN
    call.status := 'pending';
    call.started_at := clock_timestamp();
    INSERT INTO ponder.calls VALUES (call.*);
    INSERT INTO ponder.prompt_parts (job_id, digest, content)
    SELECT call.job_id, key, value FROM jsonb_each_text(parts) ON CONFLICT DO NOTHING;
    added := ponder.add_step(step);
    -- This comes last, because all of a tenant's calls take turns on that row until they commit.
    PERFORM ponder.book(NULL, call);
    RETURN added;
END $$;

-- Locks the job, and records an outcome with its `tool_result` step, to which `told` adds.
-- Gives whether the outcome came late, and replaced `unknown` or `aborted`.
CREATE FUNCTION ponder.close_call(called uuid, outcome jsonb, told jsonb) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    was ponder.calls;
    call ponder.calls;
    asked record;
BEGIN
    PERFORM FROM ponder.jobs WHERE id = (SELECT job_id FROM ponder.calls WHERE id = called)
    FOR NO KEY UPDATE;
    SELECT * INTO STRICT was FROM ponder.calls WHERE id = called;
    call := jsonb_populate_record(was, outcome);
    IF was.status IN ('settled', 'failed')
        OR (was.status <> 'pending' AND call.status NOT IN ('settled', 'failed')) THEN
        RETURN false;
    END IF;

    SELECT number, phase, visibility INTO asked FROM ponder.steps
    WHERE call_id = called AND type = 'tool_call';
    IF NOT FOUND THEN  -- The job was erased meanwhile. Only the cost may be kept.
        call.reply := NULL;
        call.error_message := NULL;
    END IF;
    UPDATE ponder.calls SET
        status = call.status, reply = call.reply, finish_reason = call.finish_reason,
        error_code = call.error_code, error_message = call.error_message, final = call.final,
        input_tokens = call.input_tokens, output_tokens = call.output_tokens,
        cached_tokens = call.cached_tokens, reasoning_tokens = call.reasoning_tokens,
        cost_usd = call.cost_usd, finished_at = clock_timestamp()
    WHERE id = called;

    IF was.status = 'pending' THEN
        PERFORM ponder.add_step(jsonb_build_object(
            'job_id', call.job_id,
            'stage', call.stage,
            'call_id', called,
            'type', 'tool_result',
            'phase', asked.phase,
            'visibility', coalesce(told ->> 'visibility', asked.visibility),
            'summary', concat(
                'The call to ', coalesce(call.model, call.tool), ' is ', call.status, '.'
            ),
            'content', coalesce(told ->> 'content', call.model || ' replied.'),
            'data', (told -> 'data') || jsonb_strip_nulls(
                jsonb_build_object('kind', call.kind, 'model', call.model, 'tool', call.tool)
            ),
            'sources', CASE call.kind WHEN 'tool' THEN ARRAY[asked.number] ELSE '{}' END
        ));
    END IF;
    PERFORM ponder.book(was, call);
    RETURN was.status <> 'pending';
END $$;

-- Gives a call that ended with no known cost the one that its provider billed. A tool's status
-- stays, because knowing its cost is not knowing its outcome.
CREATE FUNCTION ponder.settle_call(called uuid, billed numeric) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    was ponder.calls;
    call ponder.calls;
BEGIN
    SELECT * INTO STRICT was FROM ponder.calls WHERE id = called;
    UPDATE ponder.calls SET cost_usd = billed, status = CASE kind WHEN 'llm' THEN 'settled' ELSE status END
    WHERE id = called RETURNING * INTO call;
    PERFORM ponder.book(was, call);
END $$;
