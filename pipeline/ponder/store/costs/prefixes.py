"""What the ledger knows of a provider's cache: which of a job's prompts it is likely to hold."""

from dataclasses import dataclass

from sqlalchemy import Connection

from ponder.store.postgres.statements import Statement
from ponder.store.work.leases import Lease


@dataclass(frozen=True)
class PrefixRow:
    warm: bool
    """Whether a call has written or read it lately."""
    warming: bool
    """Whether a call that writes it is in flight, and has not been for long."""
    others: int
    """How many more stages of this kind are about to make their first call."""


# An entry lasts five minutes from its last use.
_READ = Statement("""
    SELECT
        count(*) FILTER (WHERE status = 'settled' AND age < interval '290 s') > 0,
        count(*) FILTER (WHERE status = 'pending' AND age < interval '60 s') > 0,
        (
            SELECT count(*) FROM ponder.stages s
            WHERE job_id = %(job)s AND kind = %(kind)s AND key <> %(stage)s
                AND status IN ('pending', 'running')
                AND NOT EXISTS (SELECT FROM ponder.calls WHERE job_id = %(job)s AND stage = s.key)
        )
    FROM ponder.calls, LATERAL (SELECT clock_timestamp() - started_at) AS since (age)
    WHERE job_id = %(job)s AND cached_prefix = %(prefix)s
""")


def read(db: Connection, lease: Lease, kind: str, prefix: str) -> PrefixRow:
    [row] = _READ.run(db, job=lease.job_id, stage=lease.key, kind=kind, prefix=prefix)
    return PrefixRow(*row)
