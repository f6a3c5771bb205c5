"""An editor for the tests: the ACP SDK's own client, against a real `ponder acp` process."""

import os
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import acp
import anyio
from acp import schema
from anyio.from_thread import start_blocking_portal

from harness import PONDER


class Editor(ExitStack):
    """Keeps each update of the latest turn as it was on the wire."""

    def __init__(self, *flags, **environment):
        super().__init__()
        self.updates, self.asked = [], []
        self.choices = []
        """The answers to requests for permission, in turn. With none left, it never answers."""
        self.log = Path(f"agent-{id(self)}.log")
        self.portal = self.enter_context(start_blocking_portal())
        spawning = acp.spawn_agent_process(
            self,
            *PONDER,
            "acp",
            *map(str, flags),
            env=os.environ | environment,
            transport_kwargs={
                "stderr": self.enter_context(self.log.open("w")),
                "shutdown_timeout": 60,
            },
            observers=[self._observe],
        )
        self.agent, self.process = self.enter_context(
            self.portal.wrap_async_context_manager(spawning)
        )
        self.greeting = self.call("initialize", protocol_version=acp.PROTOCOL_VERSION)

    def _observe(self, event):
        if event.message.get("method") == "session/update":
            self.updates.append(event.message["params"]["update"])

    async def session_update(self, session_id, update, **_):
        pass

    async def request_permission(self, session_id, tool_call, options, **_):
        self.asked.append(tool_call)
        if not self.choices:
            await anyio.sleep_forever()
        chosen = schema.AllowedOutcome(outcome="selected", option_id=self.choices.pop(0))
        return schema.RequestPermissionResponse(outcome=chosen)

    def call(self, method, **parameters):
        return self.portal.call(partial(getattr(self.agent, method), **parameters))

    def open(self, *servers, **options):
        opened = self.call("new_session", cwd=str(Path.cwd()), mcp_servers=list(servers))
        self.session = opened.session_id
        return self.choose(**options) or _current(opened)

    def load(self, session, *servers):
        self.session, self.updates = session, []
        where = {"cwd": str(Path.cwd()), "mcp_servers": list(servers)}
        return _current(self.call("load_session", session_id=session, **where))

    def choose(self, **options):
        replies = [
            self.call("set_config_option", session_id=self.session, config_id=name, value=value)
            for name, value in options.items()
        ]
        return replies and _current(replies[-1])

    def begin(self, *blocks):
        self.updates, self.asked = [], []
        prompt = [schema.TextContentBlock(text=b) if isinstance(b, str) else b for b in blocks]
        return self.portal.start_task_soon(
            partial(self.agent.prompt, session_id=self.session, prompt=prompt)
        )

    def prompt(self, *blocks):
        return self.begin(*blocks).result()

    def of(self, *kinds):
        return [update for update in self.updates if update["sessionUpdate"] in kinds]

    def text(self, kind):
        return "".join(update["content"]["text"] for update in self.of(kind))

    @property
    def thoughts(self):
        return self.text("agent_thought_chunk")

    @property
    def answer(self):
        return self.text("agent_message_chunk")

    @property
    def phases(self):
        return {update["_meta"]["phase"] for update in self.of("agent_thought_chunk")}

    @property
    def tools(self):
        """Each tool call's title, and the statuses that it went through."""
        calls = {}
        for update in self.of("tool_call", "tool_call_update"):
            calls.setdefault(update["toolCallId"], [update.get("title")]).append(update["status"])
        return list(calls.values())


def _current(reply):
    return {option.id: option.current_value for option in reply.config_options}
