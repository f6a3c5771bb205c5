"""How a job stands against each budget that it spends from."""

from uuid import UUID

from sqlalchemy import Connection

from ponder.records.job import Job
from ponder.records.reports.evidence import Cap, Funds
from ponder.store.costs import usage
from ponder.store.postgres.statements import Statement
from ponder.store.tenancy import tenants

_NEEDED = Statement("SELECT needed_usd FROM ponder.jobs WHERE id = %(job)s")
_OF_JOBS = Statement("""
    SELECT capped.id::text AS name, capped.budget_usd, spent.settled_usd, spent.held_usd
    FROM ponder.jobs own
    JOIN ponder.jobs capped ON capped.id = ANY (own.lineage || own.id)
    CROSS JOIN LATERAL (
        SELECT coalesce(sum(cost_usd), 0) AS settled_usd,
            coalesce(sum(reserved_usd) FILTER (WHERE cost_usd IS NULL), 0) AS held_usd
        FROM ponder.jobs member JOIN ponder.calls ON job_id = member.id
        WHERE member.root_id = capped.root_id AND capped.id = ANY (member.lineage || member.id)
    ) AS spent
    WHERE own.id = %(job)s AND capped.budget_usd IS NOT NULL
    ORDER BY cardinality(capped.lineage) DESC
""")


def of_job(db: Connection, job: Job) -> Funds:
    is_short = job.error is not None and job.error.code == "budget_exceeded"
    return Funds(
        needed_usd=_NEEDED.value(db, job=job.id) if is_short else None,
        caps=[*_of_jobs(db, job.id), *_of_accounts(db, job)],
    )


def _of_jobs(db: Connection, job_id: UUID) -> list[Cap]:
    found = _OF_JOBS.records(db, job=job_id)
    return [Cap(kind="job", budget_period="total", **row) for row in found]


def _of_accounts(db: Connection, job: Job) -> list[Cap]:
    tenant = tenants.named(db, job.tenant)
    accounts = {("tenant", tenant.name): usage.account_of(db, tenant)}
    if job.user is not None:
        accounts = {("user", job.user): usage.account_of(db, tenant, job.user)} | accounts
    return [
        Cap.model_validate({"kind": kind, "name": name, **dict(account)})
        for (kind, name), account in accounts.items()
        if account.budget_usd is not None
    ]
