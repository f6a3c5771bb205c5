"""What a user chooses: by flags for every session, and by config options for one."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self, get_args

from acp.schema import SessionConfigOptionSelect, SessionConfigSelectOption
from pydantic import Field, field_validator

from ponder.errors import PonderError, suggestion
from ponder.records.base import Body, Budget
from ponder.records.job import OnBudget
from ponder.records.step import Phase
from ponder_service.acp.wording import Wording

Verbosity = Literal["off", "brief", "normal", "detailed"]
PHASES: tuple[Phase, ...] = get_args(Phase)

_CATEGORIES = {"mode": "mode", "model": "model", "verbosity": "thought_level"}


class Preferences(Body):
    """Each field is a config option. A job's metadata keeps them for `session/load`."""

    mode: str = "deliberate"
    model: str | None = None
    verbosity: Verbosity = "normal"
    phases: str = "all"
    """Or the names of phases, separated by commas."""
    interval: float = Field(0, ge=0, le=60)
    tools: Literal["on", "off"] = "on"

    @field_validator("phases")
    @classmethod
    def _names_phases(cls, given: str) -> str:
        names = [name.strip() for name in given.split(",")]
        for name in set(names) - {"all", *PHASES}:
            known = f"The phases are {', '.join(PHASES)}."
            raise ValueError(f"{name[:60]!r} is not a phase. {known}{suggestion(name, PHASES)}")
        return "all" if "all" in names else ",".join(name for name in PHASES if name in names)

    def shows(self, phase: Phase) -> bool:
        return self.verbosity != "off" and (self.phases == "all" or phase in self.phases.split(","))

    def changed(self, changes: Mapping[str, Any]) -> Self:
        return self.parse(self.model_dump() | dict(changes))


class Setup(Body):
    """What the command's flags fix."""

    preferences: Preferences
    tools: list[str]
    budget_usd: Budget | None
    on_budget: OnBudget


class Menu:
    """The config options, with the modes and models that one key may choose from."""

    def __init__(self, wording: Wording, modes: list[str], models: list[str]) -> None:
        self._wording = wording
        self._offered = {"mode": modes, "model": models}

    def check(self, option: str, value: object) -> None:
        if (known := self._offered.get(option)) and value not in known:
            message = f"There is no {option} {str(value)[:60]!r}. Choose from {', '.join(known)}."
            raise PonderError(f"unknown_{option}", message)

    def options(self, chosen: Preferences) -> list[SessionConfigOptionSelect]:
        choices: dict[str, Iterable[str]] = {
            **self._offered,
            "verbosity": get_args(Verbosity),
            "phases": ("all", *PHASES),
            "interval": ("0", "0.25", "0.5", "1", "2"),
            "tools": ("on", "off"),
        }
        current = chosen.model_dump() | {"interval": f"{chosen.interval:g}"}
        return [self._select(option, current[option], each) for option, each in choices.items()]

    def _select(
        self, option: str, current: str, values: Iterable[str]
    ) -> SessionConfigOptionSelect:
        say = self._wording.say
        return SessionConfigOptionSelect(
            id=option,
            name=say("option", option=option),
            category=_CATEGORIES.get(option),
            current_value=current,
            options=[
                SessionConfigSelectOption(
                    value=value, name=say("choice", option=option, value=value)
                )
                for value in dict.fromkeys([*values, current])
            ],
        )
