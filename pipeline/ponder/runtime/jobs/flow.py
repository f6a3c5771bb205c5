"""What follows from how a job's stages stand: which to send, and whether the job waits or fails.

The caller holds the job's lock, so none of the users' code runs here.
"""

from collections import defaultdict
from collections.abc import Mapping
from uuid import UUID

from sqlalchemy import Connection

from ponder.errors import PonderError
from ponder.reasoning.replay import GiveUp, Wanted
from ponder.records.base import Fault
from ponder.records.job import UNATTENDED
from ponder.runtime.context import Change, Delivery, Runtime
from ponder.store.costs import ledger
from ponder.store.costs.ledger import Interruption
from ponder.store.work import advances, jobs, messages, stages, waits
from ponder.store.work.jobs import Address
from ponder.store.work.stages import Survey

_SLACK = 4
"""How many stages may queue for a slot so that a fan-out goes out whole, as a chord."""


def carry_on(
    runtime: Runtime, change: Change, job: Address, wanted: Mapping[str, Wanted] | None = None
) -> None:
    """Call this after any change to a running job's stages, with those that it has just added."""
    db = change.db
    survey = stages.survey(db, job.id)
    if survey.failure and survey.advancing:
        return  # The advance comes back here, once it has seen whether the strategy catches it.
    if survey.failure or survey.shortage:
        _wind_down(change, job.id, survey)
        return
    if survey.waiting and stages.wake(db, job.id):
        survey = stages.survey(db, job.id)

    if survey.held:
        room = _room(runtime, db, job, survey)
        kinds = messages.let_out(db, job.id, room, resend_seconds=runtime.resend_seconds)
        change.deliveries += _deliveries(job, kinds, wanted or {})
    elif survey.open or survey.advancing:
        pass
    elif survey.waiting:
        undecided = waits.find(db, job.id, decision=None)
        first = min(undecided, key=lambda wait: wait.waiting_for in UNATTENDED)
        jobs.wait(db, job.id, first.waiting_for, first.why)
        change.freed_slot = True
    else:
        change.deliveries.append(Delivery(advances.owe(db, job.id)))


def halt(db: Connection, job_id: UUID, why: Interruption) -> None:
    """Stop a job's stages, and abort their calls."""
    stages.stop_open(db, job_id)
    ledger.abandon_pending(db, job_id, why, stage=None)


def fail(change: Change, job_id: UUID, why: Fault) -> None:
    """Every failure goes through here, so that each is reported once it is committed."""
    jobs.fail(change.db, job_id, why)
    change.failures[job_id] = why.code


def stop_for(change: Change, job_id: UUID, error: PonderError) -> None:
    """Fail a job whose strategy gives up. For any other cause, it waits for an operator."""
    halt(change.db, job_id, "interrupted")
    why = Fault(code=error.code, message=error.message)
    if isinstance(error, GiveUp):
        fail(change, job_id, why)
    else:
        jobs.wait(change.db, job_id, "operator", why)
    change.freed_slot = True


def _wind_down(change: Change, job_id: UUID, survey: Survey) -> None:
    """Stages that are running finish first, because their calls are already being paid for."""
    db = change.db
    stages.stop_pending(db, job_id)
    # An earlier release's claim takes no lock on the job, so one may have come since the survey.
    if stages.survey(db, job_id).open:
        return
    if survey.failure:
        fail(change, job_id, Fault.model_validate(survey.failure))
    else:
        jobs.wait(db, job_id, "budget", Fault.model_validate(survey.shortage))
    change.freed_slot = True


def _room(runtime: Runtime, db: Connection, job: Address, survey: Survey) -> int:
    """How many held stages to send: the job gets its equal share of the slots, and any idle ones.

    So the queue stays short, and a job that joins it waits for about one round of the slots.
    """
    if survey.open == 1:
        return 1
    load = messages.load_beside(db, job, runtime.config.queue_of(survey.next_kind or ""))
    idle = min(load.slots - load.taken, load.slots - load.own)
    if not load.own and survey.held <= idle + _SLACK:
        return survey.held
    share = max(load.slots // load.rivals, 1)
    return max(share - load.own, idle, 0)


def _deliveries(
    job: Address, kinds: Mapping[str, str], wanted: Mapping[str, Wanted]
) -> list[Delivery]:
    """The stages of a `parallel` are a chord only if they all go at once."""
    split = {each.chord for key, each in wanted.items() if key not in kinds}
    chords: defaultdict[str | None, dict[str, str]] = defaultdict(dict)
    for key, kind in kinds.items():
        chord = wanted[key].chord if key in wanted else None
        chords[None if chord in split else chord][key] = kind
    return [Delivery(job, members, chord is not None) for chord, members in chords.items()]
