ALTER TABLE ponder.jobs ADD COLUMN parts jsonb DEFAULT '[]' NOT NULL;

ALTER TABLE ponder.calls
    ADD COLUMN endpoint integer,
    ADD COLUMN cached_prefix text,
    ADD COLUMN state text,
    ADD COLUMN cache_write_tokens bigint;

CREATE TABLE ponder.files (
    tenant_id bigint NOT NULL REFERENCES ponder.tenants,
    digest text NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (tenant_id, digest)
);
-- Images and PDFs are compressed already.
ALTER TABLE ponder.files ALTER COLUMN data SET STORAGE EXTERNAL;

CREATE TABLE ponder.attachments (
    job_id uuid NOT NULL REFERENCES ponder.jobs ON DELETE CASCADE,
    digest text NOT NULL,
    tenant_id bigint NOT NULL,
    facts jsonb NOT NULL,
    PRIMARY KEY (job_id, digest),
    FOREIGN KEY (tenant_id, digest) REFERENCES ponder.files
);
CREATE INDEX attachments_of_file ON ponder.attachments (tenant_id, digest);

CREATE TABLE ponder.setbacks (
    subject text PRIMARY KEY,
    until timestamptz NOT NULL
);

-- Locks the job, and records an outcome with its `tool_result` step, to which `told` adds.
-- Gives whether the outcome came late, and replaced `unknown` or `aborted`.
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
    IF was.status IN ('settled', 'failed')
        OR (was.status <> 'pending' AND call.status NOT IN ('settled', 'failed')) THEN
        RETURN false;
    END IF;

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

-- What a provider shows of a model's thinking is not the stage's finding.
CREATE OR REPLACE VIEW ponder_visible.findings AS
SELECT
    step.job_id,
    step.number,
    step.stage,
    stage.kind,
    stage.reused,
    step.visibility,
    step.visibility = 'full' AS is_full,
    -- Naming the stage here keeps any cast of this column from running before the join to it.
    CASE WHEN stage.kind IN ('complexity', 'thought', 'planner', 'critic') THEN step.data END
        AS data,
    step.created_at
FROM ponder.steps AS step
JOIN ponder.stages AS stage ON (stage.job_id, stage.key) = (step.job_id, step.stage)
WHERE step.type = 'thinking' AND NOT step.data @> '{"kind": "model_thinking"}';

CREATE OR REPLACE VIEW analytics.calls WITH (security_barrier) AS
SELECT
    job.id AS request_id,
    job.tenant,
    call.stage,
    stage.kind AS stage_kind,
    call.id AS correlation_id,
    call.kind,
    call.model,
    call.provider_model,
    call.tool,
    call.prompt_version,
    call.temperature,
    call.started_at,
    round(extract(epoch FROM call.finished_at - call.started_at) * 1000)::bigint AS duration_ms,
    call.status,
    call.error_code,
    call.input_tokens,
    call.output_tokens,
    call.cached_tokens,
    call.reasoning_tokens,
    call.cost_usd,
    call.reserved_usd,
    call.cache_write_tokens,
    call.endpoint
FROM ponder_visible.jobs AS job
JOIN ponder.calls AS call ON call.job_id = job.id
LEFT JOIN ponder.stages AS stage ON (stage.job_id, stage.key) = (call.job_id, call.stage);

COMMENT ON COLUMN analytics.calls.cache_write_tokens IS
    'The input tokens that the provider wrote to its cache.';
COMMENT ON COLUMN analytics.calls.endpoint IS
    'Which of its model''s endpoints the call went to, from 1. Null if the model has only one.';
