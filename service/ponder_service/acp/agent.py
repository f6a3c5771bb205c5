"""The protocol's methods."""

import asyncio
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any
from uuid import uuid4

import acp
from acp import schema

from ponder.errors import PonderError
from ponder_service.acp import record
from ponder_service.acp.editor import Editor
from ponder_service.acp.endings import UnansweredTurn
from ponder_service.acp.endpoint import Endpoint
from ponder_service.acp.preferences import Menu, Setup
from ponder_service.acp.prompts import message_of
from ponder_service.acp.session import Session
from ponder_service.acp.tools.servers import Servers
from ponder_service.acp.wording import Wording

logger = logging.getLogger(__name__)

_INTERNAL_ERROR = -32603
_BAD_KEY = "The API refused the key. Set PONDER_API_KEY where the editor starts this agent."
_RPC_CODES = {
    "invalid_request": -32602,
    "unknown_mode": -32602,
    "unknown_model": -32602,
    "session_not_found": -32002,
}


class Agent:
    def __init__(self, backend: Endpoint, setup: Setup, wording: Wording) -> None:
        self.leaving = False
        self._backend, self._setup, self._wording = backend, setup, wording
        self._sessions: dict[str, Session] = {}

    def on_connect(self, connection: acp.Client) -> None:
        self._connection = connection

    async def close(self) -> None:
        await asyncio.gather(*(session.servers.close() for session in self._sessions.values()))
        await self._backend.close()

    async def initialize(self, **_: Any) -> schema.InitializeResponse:
        self._backend.start()
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_info=schema.Implementation(
                name="ponder", title="Ponder", version=version("ponder")
            ),
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(embedded_context=True, image=True),
                mcp_capabilities=schema.McpCapabilities(http=True),
            ),
        )

    async def new_session(
        self, cwd: str, mcp_servers: Sequence[Any] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        with _as_rpc_errors():
            session_id = f"acp-{uuid4()}"
            session = await self._open(session_id, cwd, mcp_servers, {})
            return schema.NewSessionResponse(
                session_id=session_id, config_options=_options(session)
            )

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[Any] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        with _as_rpc_errors():
            jobs = await record.jobs_of(await self._backend.client(), session_id)
            if jobs and session_id not in self._sessions:
                kept = record.Notes.of(jobs[-1]).preferences
            elif (open_one := self._session(session_id)).busy:
                raise PonderError("invalid_request", "This session is still on its last prompt.")
            else:
                kept = open_one.editor.preferences.model_dump()
                await open_one.servers.close()
            session = await self._open(session_id, cwd, mcp_servers, kept)
            await session.replay(jobs)
            return schema.LoadSessionResponse(config_options=_options(session))

    async def set_config_option(
        self, config_id: str, session_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        with _as_rpc_errors():
            session = self._session(session_id)
            session.menu.check(config_id, value)
            session.editor.preferences = session.editor.preferences.changed({config_id: value})
            return schema.SetSessionConfigOptionResponse(config_options=_options(session))

    async def prompt(
        self, session_id: str, prompt: Sequence[object], **_: Any
    ) -> schema.PromptResponse:
        with _as_rpc_errors():
            session = self._session(session_id)
            return await session.prompt(message_of(prompt), is_leaving=lambda: self.leaving)

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.get(session_id):
            session.cancel()

    async def _open(
        self, session_id: str, cwd: str, supplied: Sequence[Any] | None, kept: dict[str, Any]
    ) -> Session:
        client = await self._backend.client()
        models, modes = await client.models(), await client.modes()
        windows = {model.id: model.context_tokens for model in models}
        first = self._setup.preferences
        model = first.model or self._backend.default_model or next(iter(windows), "")
        menu = Menu(self._wording, modes, list(dict.fromkeys([*windows, model])))
        menu.check("mode", first.mode)
        preferences = first.changed({"model": model})
        for name, value in kept.items():
            with suppress(PonderError):  # A mode or a model may have been withdrawn since.
                menu.check(name, value)
                preferences = preferences.changed({name: value})
        editor = Editor(self._connection, session_id, self._wording, preferences)
        servers = Servers(supplied or (), Path(cwd), self._wording)
        session = Session(client, editor, servers, self._setup, menu, windows)
        self._sessions[session_id] = session
        return session

    def _session(self, session_id: str) -> Session:
        if session_id not in self._sessions:
            raise PonderError("session_not_found", f"There is no session {session_id[:60]!r}.")
        return self._sessions[session_id]


def _options(session: Session) -> list[Any]:
    return session.menu.options(session.editor.preferences)


@contextmanager
def _as_rpc_errors() -> Iterator[None]:
    """Left to the SDK, an exception's own text would reach the editor."""
    try:
        yield
    except UnansweredTurn as error:
        data = {"code": error.code, "requestId": str(error.job.id), "status": error.job.status}
        raise acp.RequestError(_INTERNAL_ERROR, error.message, data) from None
    except PonderError as error:
        code = _RPC_CODES.get(error.code, _INTERNAL_ERROR)
        message = _BAD_KEY if error.code == "unauthorized" else error.message
        raise acp.RequestError(code, message, {"code": error.code}) from None
    except Exception:
        logger.exception("A request from the editor failed.")
        message = "Ponder's agent met an error of its own. Its log is on standard error."
        raise acp.RequestError(_INTERNAL_ERROR, message, {"code": "internal_error"}) from None
