-- What a worker is told with a stage's lease.
CREATE FUNCTION ponder.claimed(job uuid, lease json) RETURNS json
LANGUAGE plpgsql AS $$
BEGIN
    RETURN json_build_object('lease', lease, 'job', ponder.job_row(job), 'setbacks', (
        SELECT coalesce(json_object_agg(subject, seconds), '{}')
        FROM ponder.setbacks, extract(epoch FROM until - statement_timestamp()) AS seconds
        WHERE seconds > 0
    ));
END $$;

CREATE OR REPLACE FUNCTION ponder.write_claim(job uuid, given jsonb) RETURNS json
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
    RETURN CASE WHEN FOUND THEN ponder.claimed(job, to_json(lease)) END;
END $$;

-- Adds the next link of a chain: as leased if it is given a `worker`, and otherwise as sent. It
-- completes the stage before it, or else ends an advance that found no stage unfinished and is
-- owed no other.
CREATE OR REPLACE FUNCTION ponder.write_link(job uuid, given jsonb) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    holder text := given ->> 'worker';
    seconds float := given -> CASE WHEN holder IS NULL THEN 'resend_seconds' ELSE 'seconds' END;
    moment timestamptz := clock_timestamp();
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
    INSERT INTO ponder.stages (
        job_id, key, kind, position, created_at, due_at, status, fence, worker, started_at
    )
    SELECT job, given ->> 'key', given ->> 'kind', coalesce(max(position), -1) + 1, moment,
        moment + make_interval(secs => seconds),
        CASE WHEN holder IS NULL THEN 'pending' ELSE 'running' END,
        (holder IS NOT NULL)::integer, holder, CASE WHEN holder IS NOT NULL THEN moment END
    FROM ponder.stages WHERE job_id = job
    RETURNING position, created_at, fence, lost_leases INTO added;
    RETURN CASE WHEN holder IS NULL THEN to_json(added) ELSE ponder.claimed(job, to_json(added)) END;
END $$;
