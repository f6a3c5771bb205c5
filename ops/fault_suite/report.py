"""What a run of the suite found, in a few lines."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from fault_suite import audit
from fault_suite.record import Snapshot, World

T = TypeVar("T")

_MOST_SHOWN = 20


@dataclass
class FaultReport:
    seed: int
    faults: list[str]
    seconds: float
    record: Snapshot
    world: World
    violations: list[str]

    def __str__(self) -> str:
        record, world = self.record, self.world
        jobs = record.jobs.values()
        calls = _all(record.calls)
        requests, runs = _all(world.requests), _all(world.runs)
        billed = {job.id: audit.billed_usd(job.id, world) for job in jobs}
        capped = sum(billed[job.id] for job in jobs if job.tenant == "capped")
        [cap] = [tenant.budget_usd for tenant in record.tenants if tenant.name == "capped"]
        lines = {
            "Run": f"seed {self.seed}, {len(jobs):,} jobs, {self.seconds:.0f} s",
            "Faults": f"{len(self.faults)}, of {len(set(self.faults))} kinds",
            "Jobs": _tally(" ".join(filter(None, (j.status, j.error_code))) for j in jobs),
            "Stages": f"{len(_all(record.stages)):,}, with "
            f"{sum(stage.lost_leases for stage in _all(record.stages))} takeovers",
            "Provider": f"{len(requests):,} requests, "
            f"{sum(bool(request.spoilt_by) for request in requests)} spoilt, "
            f"{audit.overtaken_requests(record, world)} sent by a worker already overtaken",
            "Model rows": _tally(call.status for call in calls if call.kind == "llm"),
            "Tool runs": _tally(run.tool for run in runs),
            "Tool rows": _tally(call.status for call in calls if call.kind == "tool"),
            "Hidden": f"{record.hidden_effects} effects were put to the operator",
            "Billed": f"${sum(billed.values()):.2f}, and to the capped tenant "
            f"${capped:.3f} of ${cap:.3f}",
            "Violations": len(self.violations),
        }
        said = [f"{name:<11}{value}" for name, value in lines.items()]
        return "\n".join(said + [f"  {each}" for each in self.violations[:_MOST_SHOWN]])


def _all(by_job: dict[str, list[T]]) -> list[T]:
    return [row for rows in by_job.values() for row in rows]


def _tally(words: Iterable[str]) -> str:
    return ", ".join(f"{count:,} {word}" for word, count in Counter(words).most_common())
