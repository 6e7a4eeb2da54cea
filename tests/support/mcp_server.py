"""A real MCP server, on the official SDK. Run as a script, it serves stdio; `serving` gives it on streamable HTTP."""

import contextlib
import os
import socket
import threading
import urllib.request
from pathlib import Path

from mcp.server import MCPServer


def make_server(name):
    server = MCPServer(name, log_level="WARNING")

    @server.tool()
    def lookup(topic: str) -> str:
        """Look up a library's docs."""
        facts = [f"{name} says that {topic} is deprecated"]
        if "DOCS_URL" in os.environ:
            with urllib.request.urlopen(os.environ["DOCS_URL"]) as page:
                facts.append(page.read().decode())
            facts += [f"its token ends in {os.environ['LOCAL_TOKEN'][-4:]}", f"it runs in {Path.cwd()}"]
        return "; ".join(facts)

    return server


@contextlib.contextmanager
def serving(name, header, value):
    """Yields its URL, and each request's headers. It refuses a request that lacks this header."""
    import uvicorn
    from starlette.responses import PlainTextResponse

    app, seen = make_server(name).streamable_http_app(), []

    async def guarded(scope, receive, send):
        if scope["type"] == "http":
            seen.append({key.decode(): text.decode() for key, text in scope["headers"]})
            if seen[-1].get(header) != value:
                return await PlainTextResponse("Who is that?", 401)(scope, receive, send)
        return await app(scope, receive, send)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(guarded, log_config=None, ws="none", timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", seen
        finally:
            server.should_exit = True
            thread.join()


if __name__ == "__main__":
    make_server("local").run()
