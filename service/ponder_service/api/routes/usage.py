"""The route that says what a tenant has spent."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Request, Response

from ponder.records.reports.usage import Usage, UsageFilter
from ponder.store.costs import usage as sums
from ponder.store.tenancy.tenants import Tenant
from ponder_service.api.context import Reader, TheService
from ponder_service.usage_csv import FOR_BILLING, as_csv

router = APIRouter(tags=["tenant"])

OR_CSV: dict[str, Any] = {
    "response_model": Usage,
    "responses": {200: {"content": {"text/csv": {}}}},
}


class UsageQuery(UsageFilter):
    format: Literal["json", "csv"] | None = None
    """By default, CSV if the request accepts only that."""


class UsageReporter:
    def __init__(
        self, service: TheService, request: Request, wanted: Annotated[UsageQuery, Query()]
    ) -> None:
        self._service, self._wanted = service, wanted
        accepts_csv = request.headers.get("Accept", "").startswith("text/csv")
        self._in_csv = wanted.format == "csv" or (accepts_csv and not wanted.format)

    def on(self, tenant: Tenant) -> Usage | Response:
        if not self._in_csv:
            return self._service.query(sums.usage_of, tenant, self._wanted)
        by = self._wanted.group_by or FOR_BILLING
        table = as_csv(self._service.query(sums.groups_of, tenant, self._wanted, by), by)
        headers = {"Content-Disposition": 'attachment; filename="usage.csv"'}
        return Response(table, headers=headers, media_type="text/csv")


TheReporter = Annotated[UsageReporter, Depends()]


@router.get("/usage", **OR_CSV)
def usage(caller: Reader, reporter: TheReporter) -> Usage | Response:
    """Spend against the budget, by UTC day and model, and as `group_by` says."""
    return reporter.on(caller.tenant)
