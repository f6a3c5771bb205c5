"""Time in SQL. Leases use the database's clock, so that workers' clocks need not agree."""

from datetime import date, datetime, timedelta

from sqlalchemy import ColumnElement, Date, DateTime, cast, func

NOW: ColumnElement[datetime] = func.statement_timestamp(type_=DateTime(timezone=True))


def after(seconds: float) -> ColumnElement[datetime]:
    return NOW + timedelta(seconds=seconds)


def utc_day(time: ColumnElement[datetime]) -> ColumnElement[date]:
    return cast(func.timezone("UTC", time), Date)
