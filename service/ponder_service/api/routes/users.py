"""Routes about a tenant's end users, for its admins."""

from typing import Annotated

from fastapi import APIRouter, Path, Query
from pydantic import AfterValidator
from starlette.convertors import PathConvertor, register_url_convertor

from ponder.records.reports.pages import Page
from ponder.records.reports.tenancy import Erased, UserAccount, UserChange
from ponder.records.text import storable
from ponder_service.api.context import FOR_ADMINS, TheOperations


class _Anything(PathConvertor):
    """A user's ID may have slashes, and even a line break."""

    regex = "(?s:.+)"


register_url_convertor("anything", _Anything())

router = APIRouter(tags=["users"], dependencies=[FOR_ADMINS])

TheUser = Annotated[str, Path(min_length=1, max_length=500), AfterValidator(storable)]


@router.get("/users")
def list_users(
    operations: TheOperations,
    cursor: str | None = None,
    limit: Annotated[int, Query(ge=1, le=500)] = 100,
) -> Page[UserAccount]:
    """Those that have made a call or have a cap of their own, in order."""
    return operations.users(cursor=cursor, limit=limit)


@router.get("/users/{user:anything}")
def get_user(operations: TheOperations, user: TheUser) -> UserAccount:
    """A user's budget and spend. Any ID is a user, though it may have spent nothing."""
    return operations.user_account(user)


@router.patch("/users/{user:anything}")
def change_user(operations: TheOperations, user: TheUser, change: UserChange) -> UserAccount:
    """Give a user a cap of its own, or take that away."""
    return operations.change_user(user, change)


@router.delete("/users/{user:anything}")
def erase_user(operations: TheOperations, user: TheUser) -> Erased:
    """Cancel a user's jobs, and erase all their text and every copy of it. Costs stay."""
    return Erased(jobs=operations.erase_user(user))
