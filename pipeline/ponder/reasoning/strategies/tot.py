"""Tree of Thoughts (Yao et al. 2023): a beam search over thoughts that are proposed and scored."""

from typing import Annotated

from pydantic import Field

from ponder.reasoning.grading.confidence import UNSUPPORTED
from ponder.reasoning.policies import in_place_of, policy
from ponder.reasoning.replay import parallel
from ponder.reasoning.stages.tree import TreeNode, answer_from, propose, record_level, score
from ponder.reasoning.strategy import Options, strategy
from ponder.records.request import Task
from ponder.records.result import Result


class TreeOptions(Options):
    depth: int = Field(3, ge=1, le=20)
    width: int = Field(2, ge=1, le=20)
    """How many nodes of a level are kept."""
    proposals: int = Field(3, ge=1, le=100)
    """The most children of a node."""
    max_nodes: int = Field(200, ge=1, le=1000)
    proposer: Annotated[str, in_place_of(propose)] = propose.kind
    scorer: Annotated[str, in_place_of(score)] = score.kind


class TreeResult(Result):
    thought_path: list[TreeNode]
    beams: list[list[TreeNode]]
    """The nodes kept at each level, best first."""
    nodes: int


@strategy("tot", options=TreeOptions, asks=["propose", "score"], shows=["nodes"])
async def tree_of_thoughts(task: Task, options: TreeOptions) -> TreeResult:
    beams = [[TreeNode(thought="", score=UNSUPPORTED)]]
    nodes = 0
    for depth in range(1, options.depth + 1):
        if beams[-1][0].answer or nodes == options.max_nodes:
            break
        candidates = await _expand(task, options, beams[-1], last=depth == options.depth)
        if not (scored := await _score(task, options, candidates[: options.max_nodes - nodes])):
            break
        nodes += len(scored)
        finished = [node for node in beams[-1] if node.answer]
        ranked = sorted([*finished, *scored], key=lambda node: -node.score)
        kept = await record_level(depth, ranked[: options.width], ranked[options.width :])
        numbered = zip(ranked, kept.step_numbers, strict=False)
        beams.append([node.model_copy(update={"step_number": n}) for node, n in numbered])

    best = beams[-1][0]
    return TreeResult(
        answer=await answer_from(task, best),
        confidence=best.confidence,
        path=[node.path_entry() for node in best.lineage],
        thought_path=best.lineage,
        beams=beams[1:],
        nodes=nodes,
    )


async def _expand(
    task: Task, options: TreeOptions, beam: list[TreeNode], *, last: bool
) -> list[TreeNode]:
    proposer, count = policy(options.proposer, propose), options.proposals
    parents = [node for node in beam if not node.answer]
    # To propose is of no use unless a score and the answer can follow.
    proposed = await parallel(
        proposer(task, parent.thoughts, count, last).optional(
            calls_after=2, expendable=len(parents) > 1
        )
        for parent in parents
    )
    return [
        TreeNode(thought=thought, score=0, parent=parent)
        for parent, thoughts in zip(parents, proposed, strict=True)
        for thought in (thoughts or [])[:count]
    ]


async def _score(task: Task, options: TreeOptions, candidates: list[TreeNode]) -> list[TreeNode]:
    """A candidate that repeats another's whole line of thought scores 0, without a call."""
    scorer = policy(options.scorer, score)
    lines = [tuple(" ".join(each.split()) for each in node.thoughts) for node in candidates]
    firsts: dict[tuple[str, ...], TreeNode] = {}
    for line, node in zip(lines, candidates, strict=True):
        firsts.setdefault(line, node)
    given = await parallel(
        scorer(task, node.thoughts).optional(expendable=True) for node in firsts.values()
    )
    scores = dict(zip(firsts, given, strict=True))
    return [
        node.model_copy(update={"score": scores[line]}) if node is firsts[line] else node
        for line, node in zip(lines, candidates, strict=True)
        if scores[line] is not None
    ]
