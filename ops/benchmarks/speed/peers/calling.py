"""The calls that both peers make: those that Ponder made for one job, under another number."""

import json
import os
from functools import cache
from pathlib import Path
from typing import Any

import aiohttp
import litellm

from speed.workload import case

LINKS: list[dict[str, str]] = json.loads(Path(os.environ["SCRIPT"]).read_text("utf-8"))
"""They run in series. Each has the bodies of the requests that run side by side, by stage."""

_URL = os.environ["MODEL_URL"]


async def ask(number: int, link: int, stage: str) -> str:
    body = json.loads(LINKS[link][stage].replace(case(0), case(number)))
    send = _directly if os.environ["TRANSPORT"] == "direct" else _by_litellm
    return await send(body, {"X-Ponder-Stage": stage})


async def _by_litellm(body: dict[str, Any], headers: dict[str, str]) -> str:
    body["model"] = f"openai/{body['model']}"
    reply = await litellm.acompletion(**body, api_base=_URL, api_key="none", extra_headers=headers)
    return str(reply.choices[0].message.content)


async def _directly(body: dict[str, Any], headers: dict[str, str]) -> str:
    async with _session().post(f"{_URL}/chat/completions", json=body, headers=headers) as reply:
        return str((await reply.json())["choices"][0]["message"]["content"])


@cache
def _session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(raise_for_status=True)
