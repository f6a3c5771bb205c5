"""An MCP server for the tests. It speaks over stdio, or over HTTP if it is given a port.

Over HTTP, `/mcp` speaks the newest protocol, `/old` one that has sessions, and `/status/N`
answers with that status. A file named `endless` in its folder makes its list of tools repeat. One
named `broken` makes each call fail with the HTTP status or the JSON-RPC code that it holds.
"""

import asyncio
import os
import sys
from pathlib import Path

import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.shared.exceptions import MCPError
from mcp.types import ListToolsResult, ToolAnnotations
from starlette.responses import Response

PAGE = 4


class PagingServer(MCPServer):
    async def _handle_list_tools(self, ctx, params):
        tools = (await super()._handle_list_tools(ctx, params)).tools
        start = int(params.cursor) if params and params.cursor else 0
        following = str(start + PAGE) if start + PAGE < len(tools) else None
        if Path("endless").exists():
            following = following or "0"
        return ListToolsResult(tools=tools[start : start + PAGE], next_cursor=following)

    async def _handle_call_tool(self, ctx, params):
        if broken() < 0:
            raise MCPError(broken(), "It broke.")
        return await super()._handle_call_tool(ctx, params)


def broken():
    return int(Path("broken").read_text()) if Path("broken").exists() else 0


server = PagingServer("tests", log_level="ERROR")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool()
def fail() -> str:
    """Always fail."""
    raise ToolError("the shelf is empty")


@server.tool()
async def slow(seconds: float) -> str:
    """Answer after a while."""
    await asyncio.sleep(seconds)
    return "done"


@server.tool()
def append(path: str, line: str) -> str:
    """Append a line to a file."""
    with Path(path).open("a") as file:
        print(line, file=file)
    return "appended"


@server.tool()
def append_and_die(path: str, line: str) -> str:
    """Append a line to a file, and exit without answering."""
    append(path, line)
    os._exit(1)


@server.tool(annotations=ToolAnnotations(idempotent_hint=True))
def about(ctx: Context) -> dict[str, object]:
    """Tell what the server was given."""
    print("about was called", file=sys.stderr, flush=True)
    request = ctx.request_context.request
    return {
        "pid": os.getpid(),
        "folder": str(Path.cwd()),
        "variables": sorted(name for name in os.environ if name.startswith("SHOP_")),
        "token": request.headers.get("x-token") if request else None,
        "key": ctx.request_context.meta.get("ponder/idempotency_key"),
    }


@server.tool(structured_output=False)
def picture():
    """Show a picture."""
    return ["A dot:", Image(data=b"dot", format="png")]


def serve(port):
    app = server.streamable_http_app()

    async def route(scope, receive, send):
        path = scope.get("path", "")
        if path.startswith("/status/"):
            response = Response(status_code=int(path[-3:]), headers={"location": "/mcp"})
        elif broken() > 0 and (b"mcp-method", b"tools/call") in scope["headers"]:
            response = Response(status_code=broken())
        elif path == "/old" and (b"mcp-method", b"server/discover") in scope["headers"]:
            response = Response(status_code=400)
        else:
            response, scope = app, scope | {"path": "/mcp"}
        await response(scope, receive, send)

    uvicorn.run(route, host="127.0.0.1", port=port, log_level="error")


if __name__ == "__main__":
    if sys.argv[1:]:
        serve(int(sys.argv[1]))
    else:
        server.run()
