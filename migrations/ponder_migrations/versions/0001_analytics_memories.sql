CREATE VIEW analytics.memories WITH (security_barrier) AS
SELECT
    memory.id AS memory_id,
    tenant.name AS tenant,
    memory.job_id AS request_id,
    memory.kind,
    memory.query,
    memory.content,
    memory.data,
    memory.pattern,
    memory.success,
    memory.created_at
FROM ponder_visible.tenants AS tenant
JOIN ponder.memories AS memory ON memory.tenant_id = tenant.id;

COMMENT ON VIEW analytics.memories IS 'One row for each thing that a tenant''s jobs remember.';
COMMENT ON COLUMN analytics.memories.memory_id IS 'The memory''s own ID.';
COMMENT ON COLUMN analytics.memories.tenant IS 'The tenant''s name.';
COMMENT ON COLUMN analytics.memories.request_id IS 'The job that it comes from.';
COMMENT ON COLUMN analytics.memories.kind IS 'episode, thought, procedure or failure.';
COMMENT ON COLUMN analytics.memories.query IS 'That job''s request, to 4,000 characters.';
COMMENT ON COLUMN analytics.memories.content IS
    'The answer, the thought, what was done, or what went wrong.';
COMMENT ON COLUMN analytics.memories.data IS
    'Details, such as a thought''s approach, confidence, pass and tools, or a mitigation.';
COMMENT ON COLUMN analytics.memories.pattern IS
    'On a procedure, its mode and tools. Average success by this for a success rate.';
COMMENT ON COLUMN analytics.memories.success IS
    'From 0 to 1: the job''s mean feedback, or else its evaluation. Null if it has neither.';
COMMENT ON COLUMN analytics.memories.created_at IS 'When it was stored.';
