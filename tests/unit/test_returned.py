import asyncio
import json
import sqlite3
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sqlalchemy as sa
from pydantic import BaseModel, Field
from sqlalchemy import orm

from ponder import ToolContext, tool
from ponder.tools import functions, returned

NOTE = "word " * 20 + "END"
COLUMNS = {"id": [1, 2], "note": [NOTE, None]}
RECORDS = [{"id": 1, "note": NOTE}, {"id": 2, "note": None}]
SALES = pd.DataFrame({"city": ["Lima", "Lima"], "year": [2025, 2026], "n": [1, 2]})


@pytest.fixture
def result_of(monkeypatch):
    """As JSON, in which 1, 1.0 and true differ."""

    def result_of(function):
        monkeypatch.setattr(functions, "FUNCTIONS", {})
        tool(name="it")(function)
        running = functions.FUNCTIONS["it"].run({}, ToolContext(uuid4(), "acme", "key"))
        return json.dumps(asyncio.run(running), allow_nan=False)

    return result_of


class Order(BaseModel):
    at: Any = Field(serialization_alias="when")
    password: str = Field("hidden", exclude=True)


@dataclass
class Box:
    held: Any


class Unspeakable:
    def __repr__(self):
        raise SystemExit


class Unbound:
    @property
    def __class__(self):
        raise RuntimeError


def looped():
    value = {"n": 1}
    value["self"] = value
    return value


CASES = {
    "pandas": (pd.DataFrame(COLUMNS), RECORDS),
    "long frame": (pd.DataFrame({"n": range(80)}), [{"n": n} for n in range(80)]),
    "sorted frame": (pd.DataFrame(COLUMNS).iloc[::-1], RECORDS[::-1]),
    "named index": (SALES.groupby("city")[["n"]].sum(), [{"n": 3, "city": "Lima"}]),
    "unnamed index": (pd.DataFrame({"n": [1]}, index=[2026]), [{"n": 1, "index": 2026}]),
    "same names": (pd.DataFrame([[1, 2.5]], columns=["a", "a"]), [{"a": 1, "a_2": 2.5}]),
    "column levels": (
        SALES.groupby("city").agg({"n": ["max"]}),
        [{"n,max": 2, "city": "Lima"}],
    ),
    "series": (pd.Series([1, None], dtype="Int64"), [1, None]),
    "labelled series": (SALES.set_index("year")["n"], {"2025": 1, "2026": 2}),
    "index levels": (
        SALES.set_index(["city", "year"])["n"][:1],
        [{"n": 1, "city": "Lima", "year": 2025}],
    ),
    "times": (pd.to_datetime(["2026-01-31", None]), ["2026-01-31T00:00:00", None]),
    "spans": ([pd.Timedelta(days=1), np.timedelta64(10**9, "ns")], ["P1D", "PT1S"]),
    "missing": (
        [
            pd.NaT,
            pd.NA,
            np.nan,
            np.datetime64("NaT", "s"),
            np.timedelta64("NaT", "s"),
            Decimal("NaN"),
        ],
        [None] * 6,
    ),
    "polars": (pl.DataFrame(COLUMNS), RECORDS),
    "lazy polars": (pl.LazyFrame(COLUMNS), RECORDS),
    "polars series": (pl.Series([[1], [2, None]]), [[1], [2, None]]),
    "arrow": (pa.table(COLUMNS), RECORDS),
    "arrow batches": (pa.table(COLUMNS).to_reader(), RECORDS),
    "arrow array": (pa.chunked_array([[date(2026, 1, 31)], [None]]), ["2026-01-31", None]),
    "scalars": (
        {"n": np.int64(7), "ok": np.bool_(False), np.int8(1): np.float32(0.1), "s": np.str_("a")},
        {"n": 7, "ok": False, "1": 0.1, "s": "a"},
    ),
    "arrays": ([np.eye(2, dtype=int), np.array(3)], [[[1, 0], [0, 1]], 3]),
    "masked": (np.ma.array([1, 2], mask=[0, 1]), [1, None]),
    "structured": (np.array([(1, 0.5)], dtype=[("a", "i4"), ("b", "f4")]), [{"a": 1, "b": 0.5}]),
    "nanoseconds": (np.array(["2026-01-31"], "M8[ns]"), ["2026-01-31T00:00:00.000000000"]),
    "python's own": (
        {None: Decimal("1.10"), (1, True): b"ab", "s": {1}, "m": memoryview(b"ab")},
        {"None": "1.10", "1,true": "YWI=", "s": [1], "m": "YWI="},
    ),
    "models": ([Order(at=pd.NaT), Order(at=np.int64(7))], [{"when": None}, {"when": 7}]),
    "dataclass": (Box(pd.DataFrame(COLUMNS)), {"held": RECORDS}),
    "huge number": (10**5000, "1.000000000000000e+5000"),
    "cycle": (looped(), {"n": 1, "self": "[a circular reference]"}),
    "no text": ([7, Unspeakable()], [7, "[a value of type Unspeakable, which cannot be shown]"]),
    "broken part": (
        [7, (1 / n for n in (1, 0))],
        [7, [1.0, "[Reading further raised ZeroDivisionError.]"]],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_value_arrives_as_its_data(result_of, case):
    value, data = CASES[case]
    assert result_of(lambda: value) == json.dumps(data)


def test_an_async_tools_value_is_converted_too(result_of):
    async def deliver():
        return {"order": 7, "delivered_at": pd.NaT}

    assert result_of(deliver) == '{"order": 7, "delivered_at": null}'


def test_a_value_that_cannot_be_examined_or_is_endlessly_deep_is_no_failure(result_of):
    assert "Unbound" in result_of(lambda: Unbound())
    deep = []
    for _ in range(5000):
        deep = [deep]
    assert "cut" in result_of(lambda: deep)


def test_no_more_is_converted_than_can_be_stored(result_of, monkeypatch):
    monkeypatch.setattr(returned, "MAX_RESULT_CHARACTERS", 50)
    assert json.loads(result_of(lambda: np.broadcast_to(1, 10**12)))[-2:] == [1, "[… cut …]"]


def test_sqlites_rows_and_cursors_arrive_as_records(result_of):
    def run(statement):
        db = sqlite3.connect(":memory:")
        db.row_factory = sqlite3.Row
        return db.execute(statement)

    assert result_of(lambda: run("SELECT 1 AS a, 2 AS a")) == '[{"a": 1, "a_2": 2}]'
    assert result_of(lambda: run("CREATE TABLE t (a)")) == '{"rowcount": -1}'


class Base(orm.DeclarativeBase):
    pass


class Item(Base):
    __tablename__ = "items"
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True)


@pytest.mark.parametrize(
    ("read", "data"),
    [
        (lambda db: db.execute(sa.select(Item.id)), [{"id": 7}]),
        (lambda db: db.execute(sa.select(Item.id)).one(), {"id": 7}),
        (lambda db: db.execute(sa.select(Item.id)).mappings(), [{"id": 7}]),
        (lambda db: db.scalars(sa.select(Item.id)), [7]),
        (lambda db: db.get(Item, 7), {"id": 7}),
        (lambda db: db.execute(sa.text("DELETE FROM items")), {"rowcount": 1}),
    ],
)
def test_sqlalchemys_results_arrive_as_records(result_of, read, data):
    engine = sa.create_engine(
        "sqlite://", connect_args={"check_same_thread": False}, poolclass=sa.StaticPool
    )
    Base.metadata.create_all(engine)
    with orm.Session(engine) as db:
        db.add(Item(id=7))
        db.commit()
        assert result_of(lambda: read(db)) == json.dumps(data)
    engine.dispose()
