"""One model turn of ReAct: a thought, then actions or the answer."""

from collections.abc import Sequence

from ponder.reasoning.chain import PathEntry, Record
from ponder.reasoning.confidence import from_observations
from ponder.reasoning.engine import ReasoningEngine
from ponder.reasoning.moves import Exchange, MoveReply
from ponder.reasoning.prompts import compose
from ponder.reasoning.request import Task
from ponder.reasoning.stage import stage
from ponder.reasoning.stages.finding import Finding
from ponder.reasoning.stages.tool import Observation, exactly
from ponder.reasoning.tools import Action


class Move(Finding):
    thought: str
    actions: list[Action]
    answer: str | None = None
    confidence: float | None = None
    confidence_derived: bool = False
    """True where the model stated none, and code derived it from the observations."""
    answer_step_number: int = 0


class Turn(Record):
    move: Move
    observations: list[Observation]

    def path_entries(self) -> list[PathEntry]:
        move = self.move
        thought = PathEntry(step_number=move.step_number, type="thought", content=move.thought)
        seen = [entry for each in self.observations for entry in each.path_entries()]
        return [thought, *seen] if move.thought else seen

    def exchange(self) -> Exchange:
        texts = [each.text for each in self.observations]
        return Exchange(thought=self.move.thought, actions=self.move.actions, observations=texts)


def observations_in(trail: Sequence[Turn]) -> list[Observation]:
    return [observation for turn in trail for observation in turn.observations]


@stage("react", phase="tool_selection")
def take_turn(
    engine: ReasoningEngine,
    task: Task,
    trail: Sequence[Turn],
    *,
    last: bool = False,
    notes: Sequence[str] = (),
) -> Move:
    prompt = compose(
        "react",
        task,
        notes=notes,
        tools=engine.get_available_tools(),
        trail=[turn.exchange() for turn in trail],
        last=last,
    )
    reply = engine.call_llm(prompt, MoveReply, temperature=0.2)
    # The same action twice in one turn would run side by side, where neither can see the other.
    exact = [exactly(engine, action)[1] for action in reply.actions]
    actions = [action for place, action in enumerate(exact) if action not in exact[:place]]
    tools = [action.tool for action in actions]
    move = Move(thought=reply.thought, actions=actions)
    if reply.thought or actions:
        step = engine.add_thinking(
            reply.thought or f"Chose {', '.join(tools)}.",
            data={"turn": len(trail) + 1, "tools": tools},
            sources=[each.step_number for each in observations_in(trail[-1:])],
            summary=f"Took turn {len(trail) + 1}.",
        )
        move = move.recorded_as(step)
    if actions or reply.answer is None:
        return move

    seen = observations_in(trail)
    derived = from_observations([each.success for each in seen])
    conclusion = {
        "answer": reply.answer,
        "confidence": derived if reply.confidence is None else reply.confidence,
        "confidence_derived": reply.confidence is None,
    }
    step = engine.add_synthesis(
        reply.answer,
        data=conclusion,
        sources=sorted({move.step_number, *(each.step_number for each in seen)}),
        summary=f"Answered, with confidence {conclusion['confidence']:.2f}.",
    )
    return move.model_copy(update=conclusion | {"answer_step_number": step.number})
