"""The roles that follow a round of reasoners: critic, verifier and synthesizer."""

import re
from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from statistics import fmean
from typing import Annotated

from pydantic import AliasChoices, Field

from ponder.reasoning.engine import ReasoningEngine
from ponder.reasoning.fields import NUMERAL, FinalReply, Line, Lines, Names, Reply
from ponder.reasoning.finding import Finding
from ponder.reasoning.grading.confidence import UNSUPPORTED
from ponder.reasoning.grading.matching.answers import normalise
from ponder.reasoning.grading.validator import Trace, discounted, validate
from ponder.reasoning.prompts import compose
from ponder.reasoning.stage import stage
from ponder.records.request import Task
from ponder.records.result import Consensus, Dissent, Participant, Violation
from ponder.records.text import counted


class ReviewReply(Reply):
    issues: Lines = Field(
        description="concrete faults, each naming its agent; an empty list if there are none",
        validation_alias=AliasChoices("issues", "problems", "concerns"),
    )


class VerificationReply(Reply):
    reasoning: Line = Field("", description="your own check")
    sound: Annotated[Names, NUMERAL] = Field(
        description="the numbers of the agents whose answers hold",
        validation_alias=AliasChoices("sound", "verified"),
    )


class SynthesisReply(FinalReply):
    agreeing: Annotated[Names, NUMERAL] = Field(
        [], description="the numbers of the agents whose answers say the same as yours"
    )


class Opinion(Finding):
    text: str
    agents: list[int] = Field(default_factory=list)
    """Those whom it backs."""


class Checked(Finding):
    violations: dict[int, list[Violation]]
    """By agent."""


@stage("validator", phase="result_evaluation")
def check_traces(
    engine: ReasoningEngine, task: Task, panel: Sequence[Participant], max_unsupported_claims: int
) -> Checked:
    found = {}
    task, panel = deepcopy((task, panel))  # Users' rules get these, and may change them.
    for each in panel:
        fields = {"task": task, "path": each.trace, "answer": each.answer}
        trace = Trace(**fields, max_unsupported_claims=max_unsupported_claims)
        found[each.agent] = validate(trace)
        for violation in found[each.agent]:
            engine.add_step(
                "validation",
                f"Agent {each.agent}: {violation.text}",
                data=violation.model_dump(exclude={"step_number"}) | {"agent": each.agent},
                sources=[each.step_number],
                summary=f"Agent {each.agent} broke the rule {violation.rule}.",
            )
    return Checked(violations=found)


@stage("panel_critic", phase="result_evaluation")
def criticise_panel(engine: ReasoningEngine, task: Task, panel: Sequence[Participant]) -> Opinion:
    prompt = compose("panel_critic", task, notes=[each.note() for each in panel])
    issues = engine.call_llm(prompt, ReviewReply, temperature=0.3).issues
    text = "\n- ".join(["The critic's issues:", *issues]) if issues else "The critic has no issue."
    return _opine(engine, Opinion(text=text), _numbers(panel), "Criticised the agents' answers.")


@stage("verifier", phase="result_evaluation")
def verify(
    engine: ReasoningEngine, task: Task, panel: Sequence[Participant], heard: Sequence[Opinion]
) -> Opinion:
    prompt = compose("verifier", task, notes=_notes(panel, heard))
    reply = engine.call_llm(prompt, VerificationReply, temperature=0)
    sound = _agents(reply.sound, panel)
    text = f"The verifier upholds: {', '.join(f'agent {n}' for n in sound) or 'none'}."
    opinion = Opinion(text=f"{text} {reply.reasoning}".strip(), agents=sound)
    return _opine(engine, opinion, _numbers([*panel, *heard]), "Verified the agents' answers.")


@stage("synthesizer")
def synthesize(
    engine: ReasoningEngine, task: Task, panel: Sequence[Participant], heard: Sequence[Opinion]
) -> Opinion:
    prompt = compose("synthesizer", task, notes=_notes(panel, heard))
    reply = engine.call_llm(prompt, SynthesisReply, temperature=0.3, max_tokens=8192)
    named = _agents(
        reply.agreeing, [each for each in panel if not _clash(each.answer, reply.answer)]
    )
    agents = {*named, *_saying(reply.answer, panel)}
    opinion = Opinion(text=reply.answer, agents=sorted(agents))
    sources = _numbers([*panel, *heard])
    return opinion.recorded_as(
        engine.add_synthesis(reply.answer, sources=sources, summary="Drew the answers together.")
    )


@stage("consensus", phase="result_evaluation")
def record_consensus(
    engine: ReasoningEngine, panel: Sequence[Participant], verdict: Opinion, rounds: int
) -> Consensus:
    panel = [each.model_copy(update={"agrees": each.agent in verdict.agents}) for each in panel]
    backing = [
        discounted(each.confidence, each.violations) * (0.5 if each.verified is False else 1)
        for each in panel
        if each.agrees
    ]
    agreement = len(backing) / len(panel)
    consensus = Consensus(
        answer=verdict.text,
        confidence=round(agreement * fmean(backing), 4) if backing else UNSUPPORTED / len(panel),
        agreement=agreement,
        rounds=rounds,
        participants=[each.model_copy(update={"trace": []}) for each in panel],
        dissent=[Dissent(**dict(each)) for each in panel if not each.agrees],
    )
    said = f"{len(backing)} of {counted(len(panel), 'agent')} agree after round {rounds}."
    data = consensus.model_dump(mode="json", exclude={"step_number"})
    step = engine.add_step(
        "consensus", said, data=data, sources=[verdict.step_number], summary=said
    )
    return consensus.model_copy(update={"step_number": step.number, "participants": panel})


def commonest(panel: Sequence[Participant]) -> Opinion:
    """With no synthesizer, the answer that most agents gave, from the surest of them."""
    votes = Counter(normalise(each.answer) for each in panel)
    best = max(panel, key=lambda each: (votes[normalise(each.answer)], each.confidence))
    agents = _saying(best.answer, panel)
    return Opinion(text=best.answer, agents=agents, step_number=best.step_number)


def _opine(engine: ReasoningEngine, opinion: Opinion, sources: list[int], summary: str) -> Opinion:
    return opinion.recorded_as(engine.add_thinking(opinion.text, sources=sources, summary=summary))


def _notes(panel: Sequence[Participant], heard: Sequence[Opinion]) -> list[str]:
    return [*(each.note() for each in panel), *(each.text for each in heard)]


def _numbers(recorded: Sequence[Participant | Opinion]) -> list[int]:
    return sorted(each.step_number for each in recorded)


def _agents(names: list[str], panel: Sequence[Participant]) -> list[int]:
    named = re.findall(r"\d+", " ".join(names))
    return [each.agent for each in panel if str(each.agent) in named]


def _saying(answer: str, panel: Sequence[Participant]) -> list[int]:
    return [each.agent for each in panel if normalise(each.answer) == normalise(answer)]


def _clash(*answers: str) -> bool:
    """Answers that each give one number do not agree if it differs, whatever a model says."""
    numbers = [re.findall(r"-?\d[\d./]*", normalise(answer)) for answer in answers]
    return all(len(found) == 1 for found in numbers) and numbers[0] != numbers[1]
