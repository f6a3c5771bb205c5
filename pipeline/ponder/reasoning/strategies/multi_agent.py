"""Reasoners answer apart; a critic, a verifier and a synthesizer weigh them; dissent goes again."""

from collections.abc import Sequence

from pydantic import Field

from ponder.reasoning.prompts import render
from ponder.reasoning.replay import GiveUp, parallel
from ponder.reasoning.stage import Means
from ponder.reasoning.stages.panel import (
    Opinion,
    check_traces,
    commonest,
    criticise_panel,
    record_consensus,
    synthesize,
    verify,
)
from ponder.reasoning.strategy import Options, strategy
from ponder.reasoning.trajectory import conclude, reason_and_act
from ponder.records.request import Task
from ponder.records.result import Consensus, Participant, PathEntry, Result


class MultiAgentOptions(Options):
    reasoners: int = Field(3, ge=2, le=10)
    max_rounds: int = Field(2, ge=1, le=5)
    max_iterations: int = Field(5, ge=1, le=25)
    """For each reasoner in a round, if the job has tools."""
    min_agreement: float = Field(1, ge=0, le=1)
    """The share of reasoners that must agree, and be upheld, for the rounds to end early."""
    reasoner_models: list[str] = Field(default_factory=list, max_length=10)
    """Given to the reasoners in turn."""
    critic_model: str | None = None
    verifier_model: str | None = None
    synthesizer_model: str | None = None

    def models_named(self) -> list[str]:
        judges = (self.critic_model, self.verifier_model, self.synthesizer_model)
        return [*self.reasoner_models, *filter(None, judges)]


class MultiAgentResult(Result):
    consensus: Consensus


@strategy(
    "multi-agent",
    options=MultiAgentOptions,
    asks=["react", "panel_critic", "verifier", "synthesizer"],
    shows=["consensus.confidence", "consensus.agreement", "consensus.rounds"],
)
async def multi_agent(task: Task, options: MultiAgentOptions) -> MultiAgentResult:
    panel: list[Participant] = []
    heard: list[Opinion] = []
    verdict, rounds = None, 0
    while rounds < options.max_rounds:
        notes = [*(each.note() for each in panel), *(each.text for each in heard)]
        agents = range(1, options.reasoners + 1)
        answers = await parallel(_reason(task, options, n, notes, rounds) for n in agents)
        if not any(answers):
            break
        rounds += 1
        panel, heard, verdict = await _weigh(task, options, [each for each in answers if each])
        upheld = sum(each.verified is True and each.agent in verdict.agents for each in panel)
        if upheld >= options.min_agreement * len(panel):
            break
    if verdict is None:
        raise GiveUp("iteration_limit", "No reasoner came to an answer.")

    consensus = await record_consensus(panel, verdict, rounds)
    backers = [each for each in consensus.participants if each.agrees] or panel
    weighed = [PathEntry(step_number=o.step_number, type="thought", content=o.text) for o in heard]
    return MultiAgentResult(
        answer=consensus.answer,
        confidence=consensus.confidence,
        path=[*(entry for each in backers for entry in each.trace), *weighed],
        consensus=consensus,
    )


async def _reason(
    task: Task, options: MultiAgentOptions, agent: int, notes: Sequence[str], rounds_done: int
) -> Participant | None:
    """Agents that work side by side would each cause any side effect, so they may only read."""
    models = options.reasoner_models
    model = models[(agent - 1) % len(models)] if models else None
    brief = render("reasoner", agent=agent, again=rounds_done > 0)
    means = Means(model=model, tools=lambda tool: tool.safety == "read")
    attempt = await reason_and_act(task, options.max_iterations, notes=[*notes, brief], means=means)
    conclusion = attempt.conclusion
    if attempt.short and agent == 1 and not rounds_done:
        conclusion = await conclude(task, attempt.observations, final=False)
    if conclusion is None:
        return None
    return Participant(**dict(conclusion), agent=agent, model=model, trace=attempt.path)


async def _weigh(
    task: Task, options: MultiAgentOptions, panel: list[Participant]
) -> tuple[list[Participant], list[Opinion], Opinion]:
    found = (await check_traces(task, panel, options.max_unsupported_claims)).violations
    panel = [each.model_copy(update={"violations": found[each.agent]}) for each in panel]
    critique = await criticise_panel(task, panel).using(Means(options.critic_model)).optional()
    heard = [critique] if critique else []
    if check := await verify(task, panel, heard).using(Means(options.verifier_model)).optional():
        heard.append(check)
        panel = [each.model_copy(update={"verified": each.agent in check.agents}) for each in panel]
    synthesis = synthesize(task, panel, heard).using(Means(options.synthesizer_model))
    return panel, heard, await synthesis.optional(calls_after=0) or commonest(panel)
