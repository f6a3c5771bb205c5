"""Says why an earlier job for a question does not stand for the one that is asked for now."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from ponder.records.job import Job
from ponder.records.text import counted
from ponder_service.bulk.eval.plan import Entry

_MOST_NAMED = 5


class StaleJobs:
    """The eval's jobs that belong to no entry of this run."""

    def __init__(self) -> None:
        self._digests: dict[tuple[str, str, str], list[Any]] = {}

    def add(self, job: Job) -> None:
        """The newest come first."""
        mark = job.metadata["eval"]
        place = (str(mark.get("question")), job.mode, job.model)
        self._digests.setdefault(place, []).append(mark.get("digest"))

    def notes(self, unstarted: Iterable[Entry]) -> Iterator[str]:
        causes: Counter[tuple[str, str]] = Counter()
        for entry in unstarted:
            now = entry.variant.preview
            if earlier := self._digests.get((entry.question.key, now.mode, now.model)):
                label = f"{entry.variant.mode} on {now.model}"
                causes[label, _cause(earlier, now.parts)] += 1
        for (label, cause), count in causes.items():
            yield f"Not reusing {counted(count, 'earlier job')} of {label}: {cause}."


def _cause(earlier: list[Any], now: dict[str, str]) -> str:
    changes = [
        sorted(name for name in {*parts, *now} if parts.get(name) != now.get(name))
        for parts in earlier
        if isinstance(parts, dict)
    ]
    if not changes:
        return "an older Ponder stored no record of the prompts and settings that were used"
    least = min(changes, key=len)
    more = f" and {len(least) - _MOST_NAMED} more" if len(least) > _MOST_NAMED else ""
    return f"there is a change in {', '.join(least[:_MOST_NAMED]) or 'the request'}{more}"
