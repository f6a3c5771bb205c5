"""Runs jobs on a Postgres, a Valkey and a Celery worker of their own, with a scripted model."""

import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self, Unpack
from uuid import UUID

from ponder.client.fields import JobFields
from ponder.records.job import Job
from ponder.records.step import Step
from ponder.settings import Settings
from ponder.testing.model import ScriptedModel


class Trial:
    """It knows every strategy and tool that was declared before its first job.

    It takes a few seconds to start, and a process may have one at a time.
    """

    def __init__(self, config: str = "") -> None:
        """`config` is more of a `ponder.toml`, such as `[tools.NAME]` tables."""
        self._config = config

    def __enter__(self) -> Self:
        # A test that needs only the scripted model should not pay for these imports.
        from ponder_service.deployment import Deployment
        from ponder_service.direct import Direct

        with ExitStack() as stack:
            self.model = stack.enter_context(ScriptedModel())
            home = Path(stack.enter_context(TemporaryDirectory(prefix="ponder-")))
            (config := home / "ponder.toml").write_text(self.model.config() + self._config, "utf-8")
            # Whatever servers and model the environment names are the developer's real ones.
            settings = Settings(
                home=home, config=config, database_url=None, redis_url=None, model=None
            )
            self._backend = Direct(stack.enter_context(Deployment(settings)))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def run(self, query: str | None = None, **fields: Unpack[JobFields]) -> Job:
        """Submit a job as `Client.run` does, and give it once it has ended or is waiting."""
        job = self._backend.submit(query=query, **fields)
        while job.active:
            time.sleep(0.02)
            self._backend.tend([job.id])
            job = self._backend.get(job.id)
        return job

    def steps(self, job_id: UUID) -> list[Step]:
        return [step for step in self._backend.steps(job_id) if isinstance(step, Step)]
