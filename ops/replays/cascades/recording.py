"""One file of recorded replies, with its models' prices."""

import json
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, Self

from ponder.models.replies.reader import Unusable, read_reply
from ponder.reasoning.grading.matching.agreement import Likeness
from ponder.reasoning.grading.statistics.panels import Response, Specimen
from ponder.reasoning.stages.cascade import CascadeReply
from replays.case import Row


@dataclass(frozen=True)
class Recording:
    rows: list[Row]
    prices: dict[str, dict[str, Any]]

    @classmethod
    def read(cls, path: Path) -> Self:
        with path.open(encoding="utf-8") as lines:
            rows = [json.loads(line) for line in lines]
        return cls(rows, json.loads(path.with_name("prices.json").read_text("utf-8")))

    @property
    def strong(self) -> str:
        return str(next(iter(self.rows[0]["replies"])))

    @property
    def cheap(self) -> list[str]:
        return list(self.rows[0]["replies"])[1:]

    def usd(self, row: Row, model: str) -> float:
        reply, price = row["replies"][model], self.prices[model]
        sides = ("input", "output")
        return float(sum(reply[f"{s}_tokens"] * price[f"{s}_usd_per_mtok"] for s in sides) / 1e6)

    @cached_property
    def specimens(self) -> list[Specimen]:
        """Each reply is read and compared as a job would, and has the source's own mark."""
        return [
            Specimen(
                {model: self._response(row, model) for model in row["replies"]},
                cache(Likeness(row["question"])),
            )
            for row in self.rows
        ]

    def _response(self, row: Row, model: str) -> Response:
        reply = row["replies"][model]
        check = partial(CascadeReply.check, question=row["question"])
        try:
            answer = read_reply(reply["text"], "stop", CascadeReply, check).answer
        except Unusable:
            answer = None
        tokens = reply["input_tokens"] + reply["output_tokens"]
        return Response(
            answer, answer is not None and reply["correct"], self.usd(row, model), tokens
        )
