-- A rating with a giver is that key's own, and is replaced by its next. Others only add up.
ALTER TABLE ponder.feedback ADD COLUMN given_by text;
CREATE UNIQUE INDEX feedback_of_giver ON ponder.feedback (job_id, given_by)
    WHERE given_by IS NOT NULL;

CREATE INDEX waits_for_people ON ponder.waits (created_at, id)
    WHERE decision IS NULL AND waiting_for IN ('approval', 'answer', 'operator');
