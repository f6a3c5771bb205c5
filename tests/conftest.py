import gc
import os
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("harness")

from harness import Site, docker_answers, skip_disk_flushes, start_containers  # noqa: E402
from ponder.settings import Settings  # noqa: E402
from ponder_service.local.postgres import Postgres  # noqa: E402
from ponder_service.local.valkey import Valkey  # noqa: E402
from ponder_workers.app import RedisTransport  # noqa: E402
from shop import Shop  # noqa: E402

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

# A worker that is stopping waits out its blocking read of Redis. Spawned ones keep Kombu's second.
RedisTransport.brpop_timeout = 0.1


def pytest_collection_modifyitems(items):
    """A long test that started last would leave the other processes idle."""
    items.sort(key=lambda item: not item.get_closest_marker("long"))


def pytest_collection_finish():
    """What is imported by now stays, so the garbage collector need not scan it again."""
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def _none_of_the_users_settings():
    """No test may reach a developer's own servers or spend their keys."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            ours = name.startswith("PONDER_") and name not in ("PONDER_CACHE", "PONDER_TEST_DATA")
            if ours or name.endswith("_API_KEY"):
                patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def data_folder():
    if not (folder := os.environ.get("PONDER_TEST_DATA")):
        pytest.skip("PONDER_TEST_DATA does not name the folder of public data sets")
    return Path(folder)


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    """The URLs of a real Postgres and a real Redis."""
    with ExitStack() as stack:
        if docker_answers():
            urls = start_containers(stack)
        else:
            embedded = Settings(home=tmp_path_factory.mktemp("servers"))
            kinds = (Postgres, Valkey)
            urls = [stack.enter_context(kind(embedded).running()).url for kind in kinds]
        skip_disk_flushes(urls[0])
        yield urls


@pytest.fixture
def site(servers, tmp_path, monkeypatch):
    """A fresh database, an empty Redis and a scripted model, with no worker yet."""
    with Site(*servers, tmp_path, monkeypatch) as site:
        yield site


@pytest.fixture
def model(site):
    return site.model


@pytest.fixture
def shop():
    with Shop() as shop:
        yield shop
