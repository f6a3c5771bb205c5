"""The route that lists tools."""

from fastapi import APIRouter

from ponder.records.reports.offers import ToolList
from ponder_service.api.context import TheOperations

router = APIRouter(tags=["tools"])


@router.get("/tools")
def tools(operations: TheOperations) -> ToolList:
    """The tools that the caller may name in a job."""
    return operations.tools()
