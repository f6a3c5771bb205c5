-- Decides who sees what. Every view in `analytics` reads its rows through these, and is a security
-- barrier, so that no condition of an analyst's can be tried on a row that they may not see.
-- These are no barriers themselves, which lets the planner merge them into the views above them.

CREATE SCHEMA analytics;
COMMENT ON SCHEMA analytics IS 'The stable views of what Ponder thought and what it cost.';

CREATE SCHEMA ponder_visible;
COMMENT ON SCHEMA ponder_visible IS 'Private: the part of the record that this login may see.';

-- An analyst is known by `session_user`, which SET ROLE does not change. Any other login sees
-- everything if it could read the tables anyway, and otherwise nothing.
CREATE VIEW ponder_visible.tenants AS
SELECT tenant.id, tenant.name, coalesce(analyst.role, 'admin') = 'admin' AS as_admin
FROM ponder.tenants AS tenant
LEFT JOIN ponder.analysts AS analyst ON analyst.login = session_user
WHERE CASE WHEN analyst.login IS NULL THEN has_table_privilege('ponder.steps'::regclass, 'SELECT')
           ELSE analyst.tenant_id IS NULL OR analyst.tenant_id = tenant.id END;

CREATE VIEW ponder_visible.jobs AS
SELECT job.*, tenant.name AS tenant, tenant.as_admin
FROM ponder.jobs AS job
JOIN ponder_visible.tenants AS tenant ON tenant.id = job.tenant_id;

-- The step in which each built-in stage records what it found. It spans all tenants: join it to
-- `ponder_visible.jobs`, and read `data` only where `as_admin OR is_full`.
CREATE VIEW ponder_visible.findings AS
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
WHERE step.type = 'thinking';
