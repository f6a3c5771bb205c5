from contextlib import closing

import pytest

from ponder.models.transport.gateway import Gateway
from wire import Wire


@pytest.fixture(autouse=True)
def no_cloud_lookups(monkeypatch):
    """Amazon's library would otherwise look for credentials at a cloud's metadata address."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture(scope="session")
def gateway():
    with closing(Gateway()) as gateway:
        yield gateway


@pytest.fixture
def wire():
    with Wire() as wire:
        yield wire
