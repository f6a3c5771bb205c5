"""Reflexion (Shinn et al. 2023): attempt, evaluate, reflect, and attempt again with the lesson."""

from statistics import fmean
from typing import Annotated

from pydantic import Field

from ponder.reasoning.policies import in_place_of, policy
from ponder.reasoning.replay import GiveUp
from ponder.reasoning.stage import Means
from ponder.reasoning.stages.react import Conclusion
from ponder.reasoning.stages.reflection import (
    Episode,
    Evaluation,
    Reflection,
    evaluate,
    evaluate_by_tool,
    record_episode,
    reflect,
)
from ponder.reasoning.strategies.react import ReactOptions
from ponder.reasoning.strategy import MemoryUse, strategy
from ponder.reasoning.trajectory import Trajectory, conclude, reason_and_act
from ponder.records.request import Task
from ponder.records.result import Result
from ponder.records.text import counted

_UNFINISHED = Evaluation(passed=False, score=0, feedback="It ran out of turns with no answer.")


class ReflexionOptions(ReactOptions):
    max_attempts: int = Field(3, ge=1, le=10)
    evaluator: Annotated[str, in_place_of(evaluate)] = evaluate.kind
    evaluator_tool: str | None = Field(None, max_length=200)
    """One of the job's tools, which evaluates in the model's place and is hidden from it."""
    memory: MemoryUse = "write"

    def tools_named(self) -> list[str]:
        return [self.evaluator_tool] if self.evaluator_tool else []


class ReflexionResult(Result):
    passed: bool
    attempts: list[Episode]
    reflections: list[Reflection]


@strategy("reflexion", options=ReflexionOptions, asks=["react", "evaluate"], shows=["passed"])
async def reflexion(task: Task, options: ReflexionOptions) -> ReflexionResult:
    means = Means(tools=lambda tool: tool.name != options.evaluator_tool)
    attempts: list[Trajectory] = []
    episodes: list[Episode] = []
    lessons: list[Reflection] = []
    for number in range(1, options.max_attempts + 1):
        attempt = await reason_and_act(
            task,
            options.max_iterations,
            notes=[lesson.note() for lesson in lessons],
            before=[seen for earlier in attempts for seen in earlier.observations],
            means=means,
        )
        attempts.append(attempt)
        if attempt.short or not (episode := await _judge(task, options, number, attempt)):
            break
        episodes.append(episode)
        if episode.passed or number == options.max_attempts:
            break
        if not (lesson := await reflect(task, attempt.path, episode, lessons).optional()):
            break
        lessons.append(lesson)

    best, conclusion, episode = await _best(task, attempts, episodes)
    learned = [lesson.path_entry() for lesson in lessons[: attempts.index(best)]]
    return ReflexionResult(
        answer=conclusion.answer,
        confidence=fmean([conclusion.confidence, episode.score])
        if episode
        else conclusion.confidence,
        path=[*learned, *best.path],
        passed=bool(episode and episode.passed),
        attempts=episodes,
        reflections=lessons,
    )


async def _judge(
    task: Task, options: ReflexionOptions, number: int, attempt: Trajectory
) -> Episode | None:
    if (conclusion := attempt.conclusion) is None:
        sources = [entry.step_number for entry in attempt.path[-1:]]
        return await record_episode(number, None, _UNFINISHED, sources)
    if options.evaluator_tool:
        judging = evaluate_by_tool(task, conclusion.answer, options.evaluator_tool)
    else:
        judging = policy(options.evaluator, evaluate)(task, conclusion.answer, attempt.path)
    if (evaluation := await judging.optional(calls_after=0)) is None:
        return None
    return await record_episode(number, conclusion.answer, evaluation, [conclusion.step_number])


async def _best(
    task: Task, attempts: list[Trajectory], episodes: list[Episode]
) -> tuple[Trajectory, Conclusion, Episode | None]:
    """One that passed, else one that nobody has faulted, else the latest with the top score."""
    judged = zip(attempts, [*episodes, None], strict=False)
    answered = [(each, each.conclusion, episode) for each, episode in judged if each.conclusion]
    if answered:
        return max(reversed(answered), key=lambda each: _rank(each[2]))
    if not attempts[-1].short:
        made = counted(len(attempts), "attempt")
        raise GiveUp("iteration_limit", f"The model had no answer after {made}.")
    return attempts[-1], await conclude(task, attempts[-1].observations), None


def _rank(episode: Episode | None) -> tuple[float, float]:
    return (episode.passed, episode.score) if episode else (0.5, 0)
