"""What a reader may see of an eval. Its figures are for all, and its jobs' text may not be."""

from sqlalchemy import Connection

from ponder.records.job import Role
from ponder.records.reports.pages import Page, paged
from ponder.records.reports.value import EvalScore, Mistake, MistakeFilter
from ponder.runtime.readers.restriction import WITHHELD
from ponder.runtime.readers.visibility import Viewer
from ponder.store import chains
from ponder.store.costs import value
from ponder.store.tenancy.tenants import Tenant


def scores(db: Connection, tenant: Tenant, role: Role, name: str) -> list[EvalScore]:
    found = value.scores_of(db, tenant, name)
    if role != "admin" and value.has_sealed_jobs(db, tenant, name):
        return [score.model_copy(update={"options": None}) for score in found]
    return found


def mistakes(db: Connection, tenant: Tenant, role: Role, wanted: MistakeFilter) -> Page[Mistake]:
    marks = value.wrong_marks(db, tenant, wanted)
    ids = [mark.request_id for mark in marks]
    by_id = {job.id: job for job in chains.jobs_among(db, ids)}
    shown = Viewer(tenant.id, role).shown(db, [by_id[job_id] for job_id in ids])
    reaches = {} if role == "admin" else chains.restricted(db, ids)
    found = []
    for mark, job in zip(marks, shown, strict=True):
        fields = mark._asdict() | {"query": job.query, "answer": job.result and job.result.answer}
        # What was expected gives away what was asked.
        if job.id in reaches and reaches[job.id].sealed:
            fields["expected"] = WITHHELD
        found.append(Mistake(**fields))
    return paged(found, wanted.limit, lambda mistake: mistake.request_id)
