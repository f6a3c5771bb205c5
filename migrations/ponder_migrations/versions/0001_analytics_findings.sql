-- To all but admins, a hidden step has no row in these views, and a summary step has no details.

CREATE VIEW analytics.thoughts WITH (security_barrier) AS
SELECT
    job.id AS request_id,
    job.tenant,
    step.number AS step_number,
    step.stage,
    step.visibility,
    step.reused,
    thought.*,
    step.created_at
FROM ponder_visible.jobs AS job
JOIN ponder_visible.findings AS step ON step.job_id = job.id AND step.kind = 'thought'
CROSS JOIN jsonb_to_record(CASE WHEN job.as_admin OR step.is_full THEN step.data END) AS thought (
    pass_number integer,
    reasoning text,
    primary_approach text,
    approaches text[],
    constraints text[],
    assumptions text[],
    uncertainties text[],
    key_insights text[],
    recommended_tools text[],
    confidence float,
    confidence_derived boolean
)
WHERE job.as_admin OR step.visibility <> 'hidden';

COMMENT ON VIEW analytics.thoughts IS 'One row for each thought.';
COMMENT ON COLUMN analytics.thoughts.request_id IS 'The job''s request ID.';
COMMENT ON COLUMN analytics.thoughts.tenant IS 'The tenant''s name.';
COMMENT ON COLUMN analytics.thoughts.step_number IS 'The step that records the thought.';
COMMENT ON COLUMN analytics.thoughts.stage IS 'The stage''s key, such as thought.2.';
COMMENT ON COLUMN analytics.thoughts.visibility IS
    'The step''s visibility. Unless it is full, only admins see the details.';
COMMENT ON COLUMN analytics.thoughts.reused IS
    'True if a fork took the stage from its parent, and did not run it.';
COMMENT ON COLUMN analytics.thoughts.pass_number IS
    '1, and one more for each earlier thought that it builds on.';
COMMENT ON COLUMN analytics.thoughts.reasoning IS 'The model''s analysis.';
COMMENT ON COLUMN analytics.thoughts.primary_approach IS 'The approach that it favoured.';
COMMENT ON COLUMN analytics.thoughts.approaches IS 'The ways that it saw to meet the request.';
COMMENT ON COLUMN analytics.thoughts.constraints IS 'The limits that any answer must respect.';
COMMENT ON COLUMN analytics.thoughts.assumptions IS 'What it took for granted.';
COMMENT ON COLUMN analytics.thoughts.uncertainties IS 'What it still did not know.';
COMMENT ON COLUMN analytics.thoughts.key_insights IS 'What it thought mattered most.';
COMMENT ON COLUMN analytics.thoughts.recommended_tools IS
    'The available tools that it thought would help.';
COMMENT ON COLUMN analytics.thoughts.confidence IS 'In the thought, from 0 to 1.';
COMMENT ON COLUMN analytics.thoughts.confidence_derived IS
    'True where the model stated none, and code derived it from the uncertainties.';
COMMENT ON COLUMN analytics.thoughts.created_at IS 'When the thought was recorded.';

CREATE VIEW analytics.plan_steps WITH (security_barrier) AS
SELECT
    job.id AS request_id,
    job.tenant,
    step.number AS step_number,
    step.stage,
    step.reused,
    plan.revision AS plan_revision,
    NOT EXISTS (
        SELECT FROM ponder_visible.findings AS later
        WHERE later.job_id = job.id AND later.kind = 'planner' AND later.number > step.number
    ) AS is_latest,
    plan.goal,
    plan.rationale,
    plan.confidence AS plan_confidence,
    item.id AS plan_step_id,
    item."order" AS position,
    item.description,
    item.action,
    item.tool,
    item.parameters,
    item.expected_outcome,
    item.dependencies,
    coalesce((
        SELECT marked.data ->> 'status'
        FROM ponder.steps AS marked
        WHERE marked.job_id = job.id AND marked.type = 'plan_status'
            AND marked.data @> jsonb_build_object('plan_step_number', step.number, 'id', item.id)
        ORDER BY marked.number DESC
        LIMIT 1
    ), item.status) AS status,
    step.created_at
FROM ponder_visible.jobs AS job
JOIN ponder_visible.findings AS step ON step.job_id = job.id AND step.kind = 'planner'
CROSS JOIN jsonb_to_record(CASE WHEN job.as_admin OR step.is_full THEN step.data END)
    AS plan (revision integer, goal text, rationale text, confidence float, steps jsonb)
CROSS JOIN jsonb_to_recordset(plan.steps) AS item (
    id text,
    "order" integer,
    description text,
    action text,
    tool text,
    status text,
    parameters jsonb,
    expected_outcome text,
    dependencies text[]
);

COMMENT ON VIEW analytics.plan_steps IS
    'One row for each step of each revision of a plan that you may read in full.';
COMMENT ON COLUMN analytics.plan_steps.request_id IS 'The job''s request ID.';
COMMENT ON COLUMN analytics.plan_steps.tenant IS 'The tenant''s name.';
COMMENT ON COLUMN analytics.plan_steps.step_number IS
    'The step of the chain that records the whole plan.';
COMMENT ON COLUMN analytics.plan_steps.stage IS 'The stage''s key, such as thought.2.';
COMMENT ON COLUMN analytics.plan_steps.reused IS
    'True if a fork took the stage from its parent, and did not run it.';
COMMENT ON COLUMN analytics.plan_steps.plan_revision IS
    '0 for the first plan, and one more for each refinement.';
COMMENT ON COLUMN analytics.plan_steps.is_latest IS 'True for the job''s last plan.';
COMMENT ON COLUMN analytics.plan_steps.goal IS 'What the whole plan achieves.';
COMMENT ON COLUMN analytics.plan_steps.rationale IS 'Why the model chose the plan.';
COMMENT ON COLUMN analytics.plan_steps.plan_confidence IS 'In the whole plan, from 0 to 1.';
COMMENT ON COLUMN analytics.plan_steps.plan_step_id IS 'Names this step within its plan.';
COMMENT ON COLUMN analytics.plan_steps.position IS
    'Counts 1, 2, 3 within the plan, in an order that respects the dependencies.';
COMMENT ON COLUMN analytics.plan_steps.description IS 'What is to be done.';
COMMENT ON COLUMN analytics.plan_steps.action IS 'The same as one verb.';
COMMENT ON COLUMN analytics.plan_steps.tool IS 'The tool that the step calls, if any.';
COMMENT ON COLUMN analytics.plan_steps.status IS
    'pending, in_progress, completed, failed or skipped.';
COMMENT ON COLUMN analytics.plan_steps.parameters IS 'What the action needs, as a JSON object.';
COMMENT ON COLUMN analytics.plan_steps.expected_outcome IS 'What the step should bring about.';
COMMENT ON COLUMN analytics.plan_steps.dependencies IS
    'The plan_step_id of each step that must come first.';
COMMENT ON COLUMN analytics.plan_steps.created_at IS 'When the plan was recorded.';

CREATE VIEW analytics.critiques WITH (security_barrier) AS
SELECT
    job.id AS request_id,
    job.tenant,
    step.number AS step_number,
    step.stage,
    step.visibility,
    step.reused,
    critique.*,
    step.created_at
FROM ponder_visible.jobs AS job
JOIN ponder_visible.findings AS step ON step.job_id = job.id AND step.kind = 'critic'
CROSS JOIN jsonb_to_record(CASE WHEN job.as_admin OR step.is_full THEN step.data END)
    AS critique (plan_revision integer, lens text, verdict text, issues text[])
WHERE job.as_admin OR step.visibility <> 'hidden';

COMMENT ON VIEW analytics.critiques IS 'One row for each critic''s verdict on a plan.';
COMMENT ON COLUMN analytics.critiques.request_id IS 'The job''s request ID.';
COMMENT ON COLUMN analytics.critiques.tenant IS 'The tenant''s name.';
COMMENT ON COLUMN analytics.critiques.step_number IS 'The step that records the critique.';
COMMENT ON COLUMN analytics.critiques.stage IS 'The stage''s key, such as thought.2.';
COMMENT ON COLUMN analytics.critiques.visibility IS
    'The step''s visibility. Unless it is full, only admins see the details.';
COMMENT ON COLUMN analytics.critiques.reused IS
    'True if a fork took the stage from its parent, and did not run it.';
COMMENT ON COLUMN analytics.critiques.plan_revision IS 'The revision of the plan that was judged.';
COMMENT ON COLUMN analytics.critiques.lens IS
    'What the critic looked at: feasibility, completeness or risk.';
COMMENT ON COLUMN analytics.critiques.verdict IS 'accept or revise.';
COMMENT ON COLUMN analytics.critiques.issues IS 'The faults that it found.';
COMMENT ON COLUMN analytics.critiques.created_at IS 'When the critique was recorded.';
