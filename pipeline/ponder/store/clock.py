"""Time in SQL. Leases use the database's clock, so that workers' clocks need not agree."""

from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, DateTime, func

NOW: ColumnElement[datetime] = func.statement_timestamp(type_=DateTime(timezone=True))


def after(seconds: float) -> ColumnElement[datetime]:
    return NOW + timedelta(seconds=seconds)
