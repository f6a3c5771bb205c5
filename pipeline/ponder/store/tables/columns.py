"""What the tables share."""

from typing import Any, get_args

from sqlalchemy import (
    BigInteger,
    CheckConstraint,
    Column,
    DateTime,
    ForeignKey,
    ForeignKeyConstraint,
    MetaData,
    func,
)
from sqlalchemy.dialects.postgresql import JSONB

metadata = MetaData(
    schema="ponder",
    naming_convention={
        "pk": "%(table_name)s_pkey",
        "fk": "%(table_name)s_%(column_0_N_name)s_fkey",
        "uq": "%(table_name)s_%(column_0_N_name)s_key",
        "ck": "%(table_name)s_%(constraint_name)s",
    },
)

Time = DateTime(timezone=True)
Json = JSONB(none_as_null=True)


def required(name: str, *details: Any, default: str | None = None) -> Column[Any]:
    return Column(name, *details, nullable=False, server_default=default)


def stamp(name: str) -> Column[Any]:
    # The clock, not the transaction's start: rows then sort by time as they do by number.
    return Column(name, Time, nullable=False, server_default=func.clock_timestamp())


def one_of(column: str, literal: Any) -> CheckConstraint:
    values = ", ".join(f"'{value}'" for value in get_args(literal))
    return CheckConstraint(f"{column} IN ({values})", name=f"{column}_is_known")


def tenant_id(*, primary_key: bool = False) -> Column[Any]:
    reference = ForeignKey("tenants.id")
    return Column("tenant_id", BigInteger, reference, nullable=False, primary_key=primary_key)


def of_stage() -> ForeignKeyConstraint:
    return ForeignKeyConstraint(
        ["job_id", "stage"], ["stages.job_id", "stages.key"], ondelete="CASCADE"
    )
