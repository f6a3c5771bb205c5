"""What is known of a model without calling it: from its entry, the rules and LiteLLM's table."""

from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

from ponder.models import library
from ponder.models.parameters import USUAL_ROOM, Parameters
from ponder.models.pricing import FREE, Price, listed_price, own_price
from ponder.models.providers import Rules, rules_for
from ponder.settings import ModelConfig

LOCAL = "local"
"""The model that runs when none is named."""


def is_local(name: str) -> bool:
    """Whether the name is of a model that Ponder runs itself."""
    return name == LOCAL or name.startswith("hf:") or is_file(name)


def is_file(name: str) -> bool:
    return name.lower().endswith(".gguf") and not name.startswith("hf:")


@dataclass(frozen=True)
class Profile:
    entry: ModelConfig

    @cached_property
    def parameters(self) -> Parameters:
        return Parameters.of(self.entry)

    @cached_property
    def rules(self) -> Rules:
        if is_local(self.entry.model):
            return rules_for("openai/")
        name, base = self.entry.model, self.parameters.passed.get("base_model")
        name = name if "/" in name else library.routed(name)
        return rules_for(f"{name}/{base}" if base else name)

    @cached_property
    def info(self) -> dict[str, Any]:
        """LiteLLM's row for it, which is empty if there is none."""
        if is_local(name := self.entry.model):
            return {}
        base = self.parameters.passed.get("base_model")
        return (base and library.model_info(base)) or library.model_info(_unbridged(name))

    @cached_property
    def price(self) -> Price | None:
        """The operator's price, or else LiteLLM's, or else None."""
        if price := own_price(self.entry, self.rules):
            return price
        return (
            FREE if is_local(self.entry.model) else listed_price(self.info, self.parameters.passed)
        )

    def usual_cost(self, input_tokens: Decimal, output_tokens: Decimal) -> Decimal | None:
        """At the ordinary rates, where a listed `price` has the highest."""
        if (price := self.price) is None:
            return None
        listed = self.info if price.listed else {}
        rates = [
            Decimal(str(listed.get(f"{side}_cost_per_token") or getattr(price, side)))
            for side in ("input", "output")
        ]
        return input_tokens * rates[0] + output_tokens * rates[1]

    @property
    def unbounded(self) -> str | None:
        """The setting, if any, under which a call's cost has no upper bound."""
        return ":online" if self.entry.model.endswith(":online") else self.parameters.unbounded

    @cached_property
    def thinking_budget(self) -> int:
        """The budget that the output limit must exceed, for a provider that has such a rule."""
        if not (self.rules.least_thinking_budget and self.parameters.thinking_room):
            return 0
        budget = self.parameters.thinking_budget
        if not budget and isinstance(effort := self.parameters.passed.get("reasoning_effort"), str):
            budget = library.thinking_budget(self.entry.model, effort)
        return max(budget or 0, self.rules.least_thinking_budget)

    @property
    def least_thinking(self) -> int:
        """The least room for thinking with which a call is still worth making."""
        return self.thinking_budget or self.thinking_room(self.info) // 16

    def tuned(self, tuning: dict[str, Any]) -> "Profile":
        """With a call's own parameters. An operator's budget for thinking outranks an effort."""
        cannot_think = "key" in self.info and not self.info.get("supports_reasoning")
        if cannot_think or self.parameters.thinking_budget is not None:
            tuning = {name: value for name, value in tuning.items() if name != "reasoning_effort"}
        return Profile(self.entry.model_copy(update={"parameters": self.entry.parameters | tuning}))

    def thinking_room(self, info: dict[str, Any]) -> int:
        """The tokens to allow for hidden reasoning, on top of those for the answer."""
        if (asked := self.parameters.thinking_room) is not None:
            return max(asked, self.thinking_budget)
        unasked = self.rules.thinks_unasked
        always = info.get("thinking_always_on") or info.get("thinking_on_by_default")
        thinks = always or (info.get("supports_reasoning") if unasked is None else unasked)
        return USUAL_ROOM if thinks and info.get("default_reasoning_effort") != "none" else 0


def _unbridged(name: str) -> str:
    """LiteLLM's table does not know the Responses route as part of a name."""
    return name.replace("/responses/", "/", 1)
