"""Ways out of a stage that are not failures. No `except Exception` in a stage may swallow one."""

from decimal import Decimal


class Postponed(BaseException):
    """The stage is to be handed back, and run again no sooner than `seconds` from now."""

    def __init__(self, seconds: float = 0) -> None:
        self.seconds = seconds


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
