"""Checks and repairs the dependencies between a plan's steps."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import count

_DROPPED = "That dependency was dropped."


@dataclass(frozen=True)
class PlanGraph:
    """A sound graph: IDs are unique, and each step depends only on steps before it."""

    order: list[int]
    """Positions in the plan as written, in the order in which they can run."""
    ids: list[str]
    """Each step's ID, by its position as written."""
    dependencies: list[list[str]]
    """The IDs that each step depends on, by its position as written."""
    renumbered: list[str]
    """A sentence for each repeated ID."""
    defects: list[str]
    """A sentence for each unknown, forward or cyclic dependency."""
    repairs: list[str]
    """A sentence for what was done about each defect."""
    lost: list[str]
    """The defects whose repair dropped a dependency."""


def arrange(steps: Sequence[tuple[str, Sequence[str]]]) -> PlanGraph:
    """Make a sound graph of (ID, dependencies) pairs, keeping every dependency that can be kept."""
    written = [id or str(position) for position, (id, _) in enumerate(steps, 1)]
    ids = _unique(written)
    needs: dict[int, list[int]] = {position: [] for position in range(len(steps))}
    reach = [{position} for position in needs]
    forward, defects, repairs = [], [], []
    exact, loose = _positions(written), _positions(map(bare_id, written))

    def depend(position: int, target: int) -> None:
        needs[position].append(target)
        for reached in reach:
            if position in reached and target not in reached:
                reached |= reach[target]

    for position, (_, names) in enumerate(steps):
        for name in names:
            target = _nearest(exact.get(name) or loose.get(bare_id(name), []), position)
            if target is None:
                defects.append(f"Step {ids[position]} depends on {name}, which is unknown.")
                repairs.append(_DROPPED)
            elif target >= position:
                forward.append((position, target))
            elif target not in needs[position]:
                depend(position, target)

    # Backward edges alone form no cycle, so only a forward edge is ever given up to break one.
    for position, target in dict.fromkeys(forward):
        edge = f"Step {ids[position]} depends on {ids[target]}"
        if position in reach[target]:
            defects.append(f"{edge}, which makes a cycle.")
            repairs.append(_DROPPED)
        else:
            depend(position, target)
            defects.append(f"{edge}, which comes later.")
            repairs.append("The steps were reordered.")

    return PlanGraph(
        order=_earliest_first(needs),
        ids=ids,
        dependencies=[[ids[target] for target in targets] for targets in needs.values()],
        renumbered=[
            f"A duplicate step ID {old} was renumbered {new}."
            for old, new in zip(written, ids, strict=True)
            if old != new
        ],
        defects=defects,
        repairs=repairs,
        lost=[
            defect for defect, repair in zip(defects, repairs, strict=True) if repair == _DROPPED
        ],
    )


def _unique(written: list[str]) -> list[str]:
    ids: list[str] = []
    for position, id in enumerate(written, 1):
        spare = (str(n) for n in count(position) if str(n) not in written and str(n) not in ids)
        ids.append(next(spare) if id in ids else id)
    return ids


def _positions(ids: Iterable[str]) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for position, id in enumerate(ids):
        found.setdefault(id, []).append(position)
    return found


def _nearest(matches: list[int], position: int) -> int | None:
    """Of several steps with one ID, prefer the nearest before."""
    return max((index for index in matches if index < position), default=min(matches, default=None))


def bare_id(id: str) -> str:
    """`Step 2`, `step_2` and `#2` all mean step 2."""
    return re.sub(r"^(?:step)?[ _#-]*", "", id.lower())


def _earliest_first(needs: dict[int, list[int]]) -> list[int]:
    """A topological order that departs from the written one only where it must."""
    sorter = TopologicalSorter(needs)
    sorter.prepare()
    order: list[int] = []
    ready: set[int] = set()
    while sorter.is_active():
        ready.update(sorter.get_ready())
        order.append(min(ready))
        ready.remove(order[-1])
        sorter.done(order[-1])
    return order
