"""Reads a line of a file that was made for OpenAI's Batch API."""

from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from ponder.errors import explain
from ponder.records.request import Request
from ponder.records.tools import ToolDefinition
from ponder_service.bulk.files.rows import Row, make_row
from ponder_service.bulk.files.source import Source, invalid, quoted
from ponder_service.openai.chat import ChatRequest
from ponder_service.openai.items import Item, Said
from ponder_service.openai.orders import Order
from ponder_service.openai.parameters import KeptTerms, unsupported
from ponder_service.openai.responses import ResponseRequest, is_reference, item_of

_ENVELOPE = ("method", "url", "body")
_STANDS_ALONE = "A line cannot refer to an earlier response. Put the whole conversation in it."


def is_request(value: dict[str, Any]) -> bool:
    if isinstance(value.get("body"), dict):
        return "custom_id" in value or "url" in value
    return "custom_id" in value and "url" in value


def read_row(source: Source, line: int, value: dict[str, Any], taken: dict[str, int]) -> Row:
    """`taken` has the line of each `custom_id` so far."""
    custom_id = str(value["custom_id"]) if type(value.get("custom_id")) in (str, int) else ""
    if not custom_id.strip():
        raise invalid("'custom_id' must be a text that no other line has.")
    if custom_id in taken:
        raise invalid(f"The custom_id {quoted(custom_id)} is also on line {taken[custom_id]}.")
    taken[custom_id] = line

    request, name = _request(value)
    terms = request.model_dump(exclude_defaults=True, exclude={"mode", "model", "stream_answer"})
    cells = {key: cell for key, cell in value.items() if key not in _ENVELOPE}
    row = make_row(source, line, cells | {"body": terms.pop("messages")}, "body")
    # The name of a model alone says nothing of the mode.
    is_bare = request.model == name
    return replace(
        row,
        id=custom_id,
        mode=row.mode or (None if is_bare else request.mode),
        model=row.model or request.model,
        model_yields=is_bare and not row.model,
        cells=cells,
        terms=terms,
    )


def _request(value: dict[str, Any]) -> tuple[Request, str]:
    """With the name that the line has as its model."""
    url, body = str(value.get("url", "")), value.get("body")
    if url not in _ROUTES:
        raise invalid(f"The url is {quoted(url)}. Ponder runs only {' and '.join(_ROUTES)}.")
    if (method := str(value.get("method", "POST"))).upper() != "POST":
        raise invalid(f"The method is {quoted(method)}. It must be POST.")
    if not isinstance(body, dict):
        raise invalid("'body' must be an object.")
    try:
        order = _ROUTES[url](body)
    except ValidationError as error:
        raise invalid(explain(error)) from None
    request = replace(order, attended=False).request([])
    for tool in request.tools:
        if isinstance(tool, ToolDefinition):
            raise invalid(
                f"tools: nobody would be there to run {quoted(tool.name)}. Remove it, or name it "
                "in tool_choice to get its arguments as the answer."
            )
    return request, order.asked.model


def _chat(body: dict[str, Any]) -> Order:
    asked = ChatRequest.model_validate(body)
    kept = KeptTerms(from_file=True, max_output_tokens=asked.limit, stops=asked.stops)
    return replace(asked.order(None), kept=kept)


def _response(body: dict[str, Any]) -> Order:
    asked = ResponseRequest.model_validate(body)
    if asked.previous_response_id is not None:
        raise unsupported("previous_response_id", _STANDS_ALONE)
    items: list[Item]
    if isinstance(asked.input, str):
        items = [Said("user", asked.input)]
    elif any(map(is_reference, asked.input)):
        raise unsupported("item_reference", _STANDS_ALONE)
    else:
        items = list(filter(None, map(item_of, asked.input)))
    kept = KeptTerms(from_file=True, max_output_tokens=asked.max_output_tokens)
    return replace(asked.order(None, items), kept=kept)


_ROUTES = {"/v1/chat/completions": _chat, "/v1/responses": _response}
