"""One model turn of ReAct: a thought, then actions or the answer."""

from collections.abc import Sequence

from ponder.reasoning.engine import ReasoningEngine
from ponder.reasoning.finding import Finding
from ponder.reasoning.grading.confidence import from_observations
from ponder.reasoning.move import Exchange, MoveReply
from ponder.reasoning.prompts import compose
from ponder.reasoning.stage import stage
from ponder.reasoning.stages.tool import Observation, exactly
from ponder.records.lasting import Lasting, of_each
from ponder.records.messages.parts import ReasoningState
from ponder.records.request import Task
from ponder.records.result import PathEntry
from ponder.records.tools import Action


class Conclusion(Finding):
    answer: str
    confidence: float
    confidence_derived: bool
    """True where the model stated none, and code derived it from the observations."""


class Move(Finding):
    thought: str | None
    actions: list[Action]
    conclusion: Conclusion | None = None
    state: ReasoningState | None = None


class Turn(Lasting):
    move: Move
    observations: list[Observation]

    def path_entries(self) -> list[PathEntry]:
        number, said = self.move.step_number, self.move.thought
        seen = [entry for each in self.observations for entry in each.path_entries()]
        if said is None:
            return seen
        return [PathEntry(step_number=number, type="thought", content=said), *seen]

    def exchange(self) -> Exchange:
        move, texts = self.move, [each.text for each in self.observations]
        thought = move.thought or ""
        return Exchange(thought=thought, actions=move.actions, observations=texts, state=move.state)


def observations_in(trail: Sequence[Turn]) -> list[Observation]:
    return [observation for turn in trail for observation in turn.observations]


@stage("react", phase="tool_selection")
def take_turn(
    engine: ReasoningEngine,
    task: Task,
    trail: Sequence[Turn],
    *,
    turns_left: int,
    final: bool = False,
    notes: Sequence[str] = (),
    before: Sequence[Observation] = (),
) -> Move:
    """`before` is what earlier attempts saw, whose side effects the model is told of."""
    offered = engine.get_available_tools()
    effects = {tool.name for tool in offered if tool.safety == "effect"}
    done = {each.step_number: each for each in before if each.success}.values()
    prompt = compose(
        "react",
        task,
        notes=notes,
        tools=offered,
        done=[each for each in done if each.action.tool in effects],
        trail=of_each(Turn.exchange, trail),
        turns_left=turns_left,
    )
    reply = engine.call_llm(prompt, MoveReply, temperature=0.2, final=final)
    # The same action twice in one turn would run side by side, where neither can see the other.
    exact = [exactly(engine, action)[1] for action in reply.actions]
    places = [place for place, action in enumerate(exact) if action not in exact[:place]]
    actions = [exact[place] for place in places]
    tools = [action.tool for action in actions]
    move = Move(thought=reply.thought, actions=actions, state=reply.state_of(places))
    if reply.thought is not None or actions:
        step = engine.add_thinking(
            f"Chose {', '.join(tools)}." if reply.thought is None else reply.thought,
            data={"turn": len(trail) + 1, "tools": tools},
            sources=[each.step_number for each in observations_in(trail[-1:])],
            summary=f"Took turn {len(trail) + 1}.",
        )
        move = move.recorded_as(step)
    if actions or reply.answer is None:
        return move

    seen = observations_in(trail)
    derived = from_observations([each.success for each in seen])
    conclusion = Conclusion(
        answer=reply.answer,
        confidence=derived if reply.confidence is None else reply.confidence,
        confidence_derived=reply.confidence is None,
    )
    step = engine.add_synthesis(
        reply.answer,
        data=conclusion.step_data(),
        sources=sorted({move.step_number, *(each.step_number for each in seen)}),
        summary=f"Answered, with confidence {conclusion.confidence:.2f}.",
    )
    return move.model_copy(update={"conclusion": conclusion.recorded_as(step)})
