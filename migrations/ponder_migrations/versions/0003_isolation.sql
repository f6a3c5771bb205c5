-- The oldest revision whose code still runs on this schema. Only a removal raises it.
CREATE TABLE ponder.compatibility (revision text PRIMARY KEY);
INSERT INTO ponder.compatibility VALUES ('0001');

ALTER TABLE ponder.workers ADD COLUMN offers jsonb;

ALTER TABLE ponder.jobs
    ADD COLUMN needs jsonb DEFAULT '[]' NOT NULL,
    ADD COLUMN advancing_until timestamptz,
    ADD COLUMN advance_fence integer DEFAULT 0 NOT NULL,
    ADD COLUMN lost_advances integer DEFAULT 0 NOT NULL,
    ADD COLUMN restricted boolean DEFAULT false NOT NULL;

CREATE INDEX jobs_queued_by_lane ON ponder.jobs (
    tenant_id, model, mode, strategy_version, jsonb_hash_extended(needs, 0), priority DESC, created_at
) WHERE status = 'queued';
CREATE INDEX jobs_short_of_money ON ponder.jobs (tenant_id, needed_usd, id)
    WHERE waiting_for = 'budget';
CREATE INDEX outbox_of_webhook ON ponder.outbox (webhook_id, due_at);
CREATE INDEX stages_unfinished ON ponder.stages (job_id, position)
    WHERE status NOT IN ('completed', 'dropped');

-- All that a worker must offer to run a job.
CREATE FUNCTION ponder.needs(mode text, version integer, others jsonb) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT to_jsonb('mode ' || mode || ' version ' || version::text) || others
$$;

-- Which of those the worker that comes closest lacks. With no worker at all, it names nothing.
CREATE FUNCTION ponder.missing(needs jsonb, private_worker text) RETURNS text[]
LANGUAGE sql STABLE AS $$
    SELECT coalesce((
        SELECT ARRAY(SELECT need FROM jsonb_array_elements_text(needs) AS need WHERE NOT offers ? need)
        FROM ponder.workers
        WHERE expires_at > statement_timestamp() AND (cardinality(queues) > 0 OR name = private_worker)
        ORDER BY (SELECT count(*) FROM jsonb_array_elements_text(needs) AS need WHERE NOT offers ? need)
        LIMIT 1
    ), '{}')
$$;

-- Whether a step has restricted text that later stages may read. Remarks on the work have none.
CREATE FUNCTION ponder.restricts(step ponder.steps) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT step.visibility <> 'full' AND step.type NOT IN ('notice', 'validation')
        AND NOT (step.call_id IS NOT NULL AND step.data @> '{"kind": "llm"}')
$$;

UPDATE ponder.jobs job SET restricted = true
WHERE finished_at IS NULL
    AND EXISTS (SELECT FROM ponder.steps step WHERE job_id = job.id AND ponder.restricts(step));

-- Gives the columns that Postgres filled in. A step with no visibility of its own inherits one.
CREATE OR REPLACE FUNCTION ponder.add_step(given jsonb) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    step ponder.steps := jsonb_populate_record(NULL::ponder.steps, given);
BEGIN
    IF step.visibility IS NULL THEN
        SELECT CASE WHEN restricted THEN 'summary' ELSE 'full' END INTO step.visibility
        FROM ponder.jobs WHERE id = step.job_id;
    ELSIF ponder.restricts(step) THEN
        UPDATE ponder.jobs SET restricted = true WHERE id = step.job_id AND NOT restricted;
    END IF;
    step.number := (SELECT coalesce(max(number), 0) + 1 FROM ponder.steps WHERE job_id = step.job_id);
    step.id := gen_random_uuid();
    step.created_at := clock_timestamp();
    INSERT INTO ponder.steps VALUES (step.*);
    PERFORM ponder.add_event(step.job_id, 'reasoning.step', step.number);
    IF step.type = 'consensus' THEN
        PERFORM ponder.add_event(step.job_id, 'reasoning.consensus', step.number);
    END IF;
    RETURN json_build_object(
        'number', step.number, 'id', step.id, 'created_at', step.created_at,
        'visibility', step.visibility
    );
END $$;

-- Locks the job, and records an outcome with its `tool_result` step, to which `told` adds.
-- Gives whether the outcome came late, after the call had been closed without one.
CREATE OR REPLACE FUNCTION ponder.close_call(called uuid, outcome jsonb, told jsonb) RETURNS boolean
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
    IF NOT (CASE was.status
        WHEN 'pending' THEN true
        WHEN 'failed' THEN false
        -- A model's call that was settled by hand has a cost, and still lacks its reply.
        WHEN 'settled' THEN was.kind = 'llm' AND was.finish_reason IS NULL AND call.status = 'settled'
        ELSE call.status IN ('settled', 'failed')
    END) THEN
        RETURN false;
    END IF;
    call.cost_usd := coalesce(call.cost_usd, was.cost_usd);

    SELECT number, phase, visibility INTO asked FROM ponder.steps
    WHERE call_id = called AND type = 'tool_call';
    IF NOT FOUND THEN  -- The job was erased meanwhile. Only the cost may be kept.
        call.reply := NULL;
        call.state := NULL;
        call.error_message := NULL;
    END IF;
    UPDATE ponder.calls SET
        status = call.status, reply = call.reply, finish_reason = call.finish_reason,
        error_code = call.error_code, error_message = call.error_message, final = call.final,
        input_tokens = call.input_tokens, output_tokens = call.output_tokens,
        cached_tokens = call.cached_tokens, reasoning_tokens = call.reasoning_tokens,
        cache_write_tokens = call.cache_write_tokens, state = call.state,
        cost_usd = call.cost_usd, finished_at = clock_timestamp()
    WHERE id = called;

    IF was.status = 'pending' THEN
        IF told ? 'thinking' THEN
            PERFORM ponder.add_step(told -> 'thinking');
        END IF;
        PERFORM ponder.add_step(jsonb_build_object(
            'job_id', call.job_id,
            'stage', call.stage,
            'call_id', called,
            'type', 'tool_result',
            'phase', asked.phase,
            'visibility', coalesce(told ->> 'visibility', nullif(asked.visibility, 'full')),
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
