"""Ways out of a stage's run, which its code is not to swallow."""

from decimal import Decimal

from ponder.errors import PonderError, Unavailable
from ponder.store.work.leases import LeaseLost


class Postponed(BaseException):
    """The stage is to be handed back, and run again no sooner than `seconds` from now."""

    def __init__(self, seconds: float = 0, *, by_own_user: bool = False) -> None:
        self.seconds = seconds
        self.by_own_user = by_own_user
        """Whether its user's other calls are in the way, which is no reason to hold others back."""


class Suspended(BaseException):
    """The stage has an open wait, and is to be run again once that is decided."""


class Short(BaseException):
    """There is too little money or time for the stage's next call."""

    def __init__(
        self, code: str, message: str, *, drop: bool, needed_usd: Decimal | None = None
    ) -> None:
        self.code = code
        self.message = message
        self.drop = drop
        """Whether the job is to go on without the stage."""
        self.needed_usd = needed_usd


class StageChanged(PonderError):
    """The stage ran again, and asked for another side effect than the one on record."""

    def __init__(self, before: str, now: str) -> None:
        how = "with other arguments" if before == now else f"where it had called {before}"
        super().__init__(
            "stage_changed",
            f"The stage ran again and called {now} {how}, so nothing was run. "
            "Work out whatever varies in an earlier stage, whose output is recorded.",
        )


def is_outage(error: BaseException) -> bool:
    """Of Ponder's own Postgres, and not of some server that the stage's code uses."""
    return isinstance(error, Unavailable) and error.code.startswith("database_")


def ends_the_run(error: BaseException) -> bool:
    signals = Postponed | Suspended | Short | StageChanged | LeaseLost
    return isinstance(error, signals) or is_outage(error)
