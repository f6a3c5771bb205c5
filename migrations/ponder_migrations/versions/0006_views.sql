-- What the views in 0006_views_*.sql rest on.

ALTER TABLE ponder.calls ADD COLUMN cache_saving_usd numeric;

-- The defaults are set apart, so that the times of the stages that exist stay unknown.
ALTER TABLE ponder.stages
    ADD COLUMN time_queued interval,
    ADD COLUMN time_running interval,
    ADD COLUMN time_waiting interval,
    ADD COLUMN timed_until timestamptz,
    ADD COLUMN ready_at timestamptz;
ALTER TABLE ponder.stages
    ALTER COLUMN time_queued SET DEFAULT '0',
    ALTER COLUMN time_running SET DEFAULT '0',
    ALTER COLUMN time_waiting SET DEFAULT '0';

-- A stage's times, if it stays as it is until a moment. In any status it is queued from some turn
-- on: the end of its lease, of its back-off, or of its wait.
CREATE FUNCTION ponder.stage_times(stage ponder.stages, moment timestamptz)
RETURNS TABLE (queued interval, running interval, waiting interval, until timestamptz)
LANGUAGE sql IMMUTABLE
BEGIN ATOMIC
    SELECT
        (stage).time_queued + (until - turn),
        (stage).time_running + CASE WHEN (stage).status = 'running' THEN turn - since ELSE '0' END,
        (stage).time_waiting + CASE WHEN (stage).status = 'running' THEN '0' ELSE turn - since END,
        until
    FROM (SELECT coalesce((stage).timed_until, (stage).created_at) AS since) AS timed,
        LATERAL (SELECT greatest(since, moment) AS until) AS untimed,
        LATERAL (
            SELECT least(until, greatest(since, CASE (stage).status
                WHEN 'running' THEN (stage).due_at
                WHEN 'pending' THEN (stage).not_before
                ELSE coalesce((stage).ready_at, 'infinity')
            END)) AS turn
        ) AS ready;
END;

-- Those times so far, for readers. A stage that has not ended lives as long as its job.
-- Running sums are rounded, and not each time, so that the three add up to the stage's life.
CREATE FUNCTION ponder.stage_totals(stage ponder.stages, job_finished_at timestamptz)
RETURNS TABLE (total_queued_ms bigint, total_running_ms bigint, total_waiting_ms bigint)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT first, second - first, third - second
    FROM ponder.stage_times(stage, CASE
        WHEN (stage).status NOT IN ('completed', 'dropped', 'failed')
        THEN coalesce(job_finished_at, statement_timestamp())
    END),
        LATERAL (SELECT CASE WHEN NOT (stage).reused THEN 1000 END AS ms) AS unit,
        LATERAL (
            SELECT
                round(extract(epoch FROM queued) * ms)::bigint AS first,
                round(extract(epoch FROM queued + running) * ms)::bigint AS second,
                round(extract(epoch FROM queued + running + waiting) * ms)::bigint AS third
        ) AS sums;
END;

-- A view calls a function as its reader. These two read no table, and their bodies are parsed
-- already, so an analyst needs no right to their schema.
GRANT EXECUTE ON FUNCTION ponder.stage_times, ponder.stage_totals TO PUBLIC;

-- A trigger times the stages of every release's workers, and costs them no round trip.
CREATE FUNCTION ponder.time_stage() RETURNS trigger
LANGUAGE plpgsql AS $$
DECLARE
    was ponder.stages := OLD;
BEGIN
    -- A worker that ends its own run has held the stage, even if it was late to renew its lease.
    IF NEW.lost_leases = OLD.lost_leases AND NEW.status <> 'stopped' THEN
        was.due_at := 'infinity';
    END IF;
    SELECT * INTO NEW.time_queued, NEW.time_running, NEW.time_waiting, NEW.timed_until
    FROM ponder.stage_times(was, statement_timestamp());
    NEW.ready_at := NULL;
    RETURN NEW;
END $$;

CREATE TRIGGER stages_are_timed BEFORE UPDATE OF status, not_before, lost_leases ON ponder.stages
FOR EACH ROW WHEN (OLD.status NOT IN ('completed', 'dropped'))
EXECUTE FUNCTION ponder.time_stage();

-- A job that may go on joins the queue, and its stages keep their status until it is admitted.
-- From then on, those with no open wait lack only a worker. The caller holds the job's lock.
CREATE FUNCTION ponder.note_ready() RETURNS trigger
LANGUAGE plpgsql AS $$
DECLARE
    job uuid;
BEGIN
    IF TG_TABLE_NAME = 'jobs' THEN job := NEW.id; ELSE job := NEW.job_id; END IF;
    UPDATE ponder.stages AS stage
    SET ready_at = CASE WHEN own.status IN ('queued', 'running')
        THEN coalesce(ready_at, statement_timestamp()) END
    FROM ponder.jobs AS own
    WHERE own.id = job AND stage.job_id = job
        AND stage.status IN ('waiting', 'stopped', 'failed') AND NOT caught
        AND (own.status = 'queued' OR ready_at IS NOT NULL)
        AND NOT EXISTS (
            SELECT FROM ponder.waits AS wait
            WHERE (wait.job_id, wait.stage) = (job, stage.key) AND decision IS NULL
        );
    RETURN NULL;
END $$;

CREATE TRIGGER jobs_note_ready AFTER UPDATE OF status ON ponder.jobs FOR EACH ROW
WHEN (NEW.status = 'queued' OR (OLD.status = 'queued' AND NEW.status IN ('waiting', 'failed')))
EXECUTE FUNCTION ponder.note_ready();

CREATE TRIGGER waits_note_ready AFTER UPDATE OF decision ON ponder.waits FOR EACH ROW
EXECUTE FUNCTION ponder.note_ready();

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
        cache_saving_usd = call.cache_saving_usd,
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

-- Whether a job has anything that only admins may read. It spans all tenants.
CREATE VIEW ponder_visible.restrictions AS
SELECT
    id AS job_id,
    sealed,
    sealed OR restricted OR EXISTS (
        SELECT FROM ponder.steps WHERE job_id = job.id AND visibility <> 'full'
    ) AS restricted
FROM ponder.jobs AS job;

-- Ponder words these itself, and quotes nothing in them. The API has the same list.
CREATE VIEW ponder_visible.plain_faults AS
SELECT unnest(ARRAY[
    'approval_needed', 'tool_result_needed', 'outcome_unknown', 'answer_needed', 'question_expired',
    'sleeping', 'child_unfinished', 'budget_exceeded', 'deadline_near', 'deadline_exceeded',
    'interrupted', 'worker_lost', 'strategy_changed', 'unknown_price', 'missing_key'
]) AS code;
