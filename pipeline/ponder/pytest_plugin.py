"""The `trial` fixture. Pytest loads this wherever Ponder is installed, so it imports little."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from ponder.testing import Trial


@pytest.fixture
def trial_config() -> str:
    """Override this fixture to add TOML to the trial's `ponder.toml`."""
    return ""


@pytest.fixture
def trial(trial_config: str) -> Iterator["Trial"]:
    """A `ponder.testing.Trial` for this test alone."""
    from ponder.testing import Trial

    with Trial(trial_config) as opened:
        yield opened
