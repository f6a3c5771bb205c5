"""A job's memory in Postgres: searched by meaning where it can be, and otherwise by words."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ponder.errors import PonderError, Unavailable
from ponder.models import local_embedder
from ponder.models.profile import LOCAL
from ponder.records.memory import NewMemory, Recalled
from ponder.records.text import clipped
from ponder.runtime.stage.journal import Journal
from ponder.runtime.stage.models.model_call import Asker
from ponder.runtime.stage.signals import Short
from ponder.store.costs import ledger
from ponder.store.tenancy import memories

logger = logging.getLogger(__name__)

_LONGEST_QUERY = 4000


@dataclass(frozen=True)
class JobMemory:
    journal: Journal
    asker: Asker

    def recall(self) -> list[Recalled]:
        settings, tenant_id = self.journal.runtime.config.memory, self.journal.job.tenant_id
        embedder, vector = self._embedded()
        search: dict[str, Any] = {
            "user": self.journal.job.end_user,
            "embedder": embedder,
            "least": settings.min_similarity,
            "limit": settings.max_recalled,
        }
        with self.journal.runtime.database.transaction() as db:
            by_words = memories.closest_by_words(db, tenant_id, query=self._query, **search)
            found = dict(by_words)
            if vector and (schema := memories.vector_schema(db)):
                found |= memories.closest_by_meaning(db, tenant_id, schema, vector=vector, **search)
            closest = sorted(found, key=lambda job_id: -found[job_id])[: settings.max_recalled]
            recalled = [
                Recalled(
                    request_id=job_id,
                    similarity=round(found[job_id], 4),
                    by="words" if job_id in by_words else "meaning",
                    memories=memories.of_job(db, tenant_id, job_id),
                )
                for job_id in closest
            ]
        return [job for job in recalled if job.memories]

    def remember(self, new: Sequence[NewMemory]) -> None:
        job = self.journal.job
        embedder, vector = self._embedded()
        with self.journal.holding() as db:
            memories.add(
                db,
                job.tenant_id,
                job.id,
                self._query,
                new,
                user=job.end_user,
                embedder=embedder,
                vector=vector,
            )

    @property
    def _query(self) -> str:
        return clipped(self.journal.job.task.query, _LONGEST_QUERY, " […] ")

    def _embedded(self) -> tuple[str | None, list[float] | None]:
        """The query's vector, after a name for its space. A job pays for it once at most."""
        journal = self.journal
        name = journal.runtime.config.memory.embedder
        with journal.runtime.database.transaction() as db:
            if name is None or memories.vector_schema(db) is None:
                return None, None
            recorded = ledger.embedding_of(db, journal.job.id, name)
        try:
            if name == LOCAL:
                space, vector = local_embedder.MODEL, local_embedder.embed(self._query)
            else:
                space = journal.runtime.catalog.entry(name).model
                given = json.loads(recorded or self.asker.embed(name, self._query))
                vector = [
                    round(float(each), 30) for each in given
                ]  # Postgres refuses an underflow.
        except Unavailable:
            raise
        except (PonderError, Short) as error:
            cause = error.message
        except Exception as error:  # Memory helps a job, and must never be why one fails.
            logger.exception("The embedder raised in job %s.", journal.job.id)
            cause = f"It raised {type(error).__name__}."
        else:
            return f"{space} {len(vector)}", vector
        with journal.holding() as db:
            journal.note(db, "embedder_failed", f"Memory went by words, with no embedding. {cause}")
        return None, None
