"""A job's reasoning as a graph of its steps: what rests on what, and where it went in circles."""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from ponder.records.result import Edge, Graph, Node
from ponder.records.step import Step

_MOST_CYCLES = 20
_MOST_SEARCHES = 200
_UNRATED = 0.5
"""The weight of a step that has no confidence of its own."""


def graph_of(steps: Iterable[Step]) -> Graph:
    """Calls to models and marks of progress are how reasoning was done, and no part of it."""
    kept = [
        step
        for step in steps
        if not (step.is_model_call or step.is_model_thinking)
        and (step.sources or step.type not in ("notice", "plan_status"))
    ]
    nodes = {step.number: _node(step) for step in kept}
    edges = [
        Edge(source=source, target=step.number, kind="supports")
        for step in kept
        for source in dict.fromkeys(step.sources)
        if source in nodes
    ]
    first_said: dict[tuple[str, str], int] = {}
    for step in kept:
        first = first_said.setdefault((step.type, step.content), step.number)
        if first != step.number and step.type in ("thinking", "tool_call"):
            edges.append(Edge(source=step.number, target=first, kind="repeats"))

    answers = [step for step in kept if step.type in ("synthesis", "consensus")]
    ends = [step for step in answers if step.sources] or answers or kept
    return Graph(
        nodes=list(nodes.values()),
        edges=edges,
        cycles=_cycles(edges),
        best_path=_best_path(nodes, edges, ends[-1].number) if ends else [],
    )


def _node(step: Step) -> Node:
    stated = 0 if step.data.get("error_code") else step.data.get("confidence")
    confidence = stated if isinstance(stated, int | float) and 0 <= stated <= 1 else None
    return Node(step_number=step.number, type=step.type, stage=step.stage, confidence=confidence)


def _cycles(edges: Sequence[Edge]) -> list[list[int]]:
    """Every cycle has an edge that goes back to an earlier step. This finds one for each such."""
    following = defaultdict(list)
    for edge in edges:
        following[edge.source].append(edge.target)
    backward = islice((edge for edge in edges if edge.target <= edge.source), _MOST_SEARCHES)
    routes = (_route(following, edge.target, edge.source) for edge in backward)
    return list(islice(filter(None, routes), _MOST_CYCLES))


def _route(following: Mapping[int, list[int]], start: int, goal: int) -> list[int]:
    before: dict[int, int | None] = {start: None}
    frontier = deque([start])
    while frontier and goal not in before:
        here = frontier.popleft()
        for there in following.get(here, ()):
            if there not in before:
                before[there] = here
                frontier.append(there)
    return _unwound(before, goal) if goal in before else []


def _best_path(nodes: Mapping[int, Node], edges: Sequence[Edge], end: int) -> list[int]:
    """Of the chains of support that lead to `end`, that with the greatest total confidence."""
    supports = defaultdict(list)
    for edge in edges:
        if edge.source < edge.target:
            supports[edge.target].append(edge.source)
    totals: dict[int, float] = {}
    before: dict[int, int | None] = {}
    for number, node in nodes.items():
        best = before[number] = max(supports[number], key=totals.__getitem__, default=None)
        weight = _UNRATED if node.confidence is None else node.confidence
        totals[number] = weight + (totals[best] if best else 0)
    return _unwound(before, end)


def _unwound(before: Mapping[int, int | None], end: int) -> list[int]:
    path = [end]
    while (earlier := before[path[-1]]) is not None:
        path.append(earlier)
    return path[::-1]
