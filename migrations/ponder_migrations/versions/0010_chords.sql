-- Adds a link as `write_link` does, and the `others` of its chord just like it, in the positions
-- that follow.
CREATE FUNCTION ponder.write_chord(job uuid, given jsonb) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    added json := ponder.write_link(job, given);
BEGIN
    INSERT INTO ponder.stages (
        job_id, key, kind, position, created_at, due_at, status, fence, worker, started_at
    )
    SELECT job, other ->> 0, other ->> 1, position + place, created_at, due_at, status, fence,
        worker, started_at
    FROM ponder.stages,
        jsonb_array_elements(given -> 'others') WITH ORDINALITY AS others (other, place)
    WHERE added IS NOT NULL AND job_id = job AND key = given ->> 'key';
    RETURN added;
END $$;

CREATE OR REPLACE FUNCTION ponder.write(name text, job uuid, given jsonb) RETURNS json
LANGUAGE sql AS $$
    SELECT CASE name
        WHEN 'claim' THEN ponder.write_claim(job, given)
        WHEN 'step' THEN ponder.write_step(job, given)
        WHEN 'foreseen_step' THEN ponder.write_foreseen_step(job, given)
        WHEN 'call' THEN ponder.write_call(job, given)
        WHEN 'next_call' THEN ponder.write_next_call(job, given)
        WHEN 'outcome' THEN ponder.write_outcome(given)
        WHEN 'link' THEN ponder.write_link(job, given)
        WHEN 'chord' THEN ponder.write_chord(job, given)
        WHEN 'member' THEN ponder.write_member(job, given)
        WHEN 'result' THEN ponder.write_result(job, given)
        WHEN 'advance' THEN ponder.write_advance(job, given)
        WHEN 'series' THEN ponder.write_series(job, given)
    END
$$;
