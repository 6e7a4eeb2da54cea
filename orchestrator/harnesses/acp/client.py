"""Holds one turn of the Agent Client Protocol with an agent, and prints what happens as JSON lines for `reader.py`.

Usage: python client.py AGENT [ARGUMENT...] < job.json

It runs in the agent's sandbox, so the conversation needs no supervisor. It offers the agent no files and no terminal.
It uses only the standard library, since the sandbox has none of our packages. So it is also one file.
"""

import json
import os
import queue
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import Any

Json = dict[str, Any]
_VERSION = 1
_METHOD_NOT_FOUND = -32601
_AUTH_REQUIRED = -32000
_MAX_MESSAGE_BYTES = 64 * 1024 * 1024
_SECONDS_TO_EXIT = 2
_UPDATES = ("session/update", "_agent-flow/update")
"""The second is from our own plugin for OpenCode."""
_DAMAGED: Json = {}
"""Stands for a message that cannot be read."""
_NOT_FOR_READERS = ("edit", "delete", "move", "execute", "switch_mode")
_MAX_PROMPTS = 5
_GO_ON = "That was refused: you can only read, search and list files. Go on without it, and end with your reply."


class Stop(Exception):
    """The turn cannot go on. Its argument is the last event."""


def emit(kind: str, **fields: object) -> None:
    print(json.dumps({"type": kind, **fields}), flush=True)


class Agent:
    """The agent's process, as a stream of JSON-RPC messages."""

    def __init__(self, argv: list[str], folder: str | None) -> None:
        self.process = subprocess.Popen(argv, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._messages: queue.Queue[Json | None] = queue.Queue(maxsize=1000)
        threading.Thread(target=self._read, daemon=True).start()
        threading.Thread(target=self._watch, daemon=True).start()

    def _read(self) -> None:
        assert self.process.stdout
        while line := self.process.stdout.readline(_MAX_MESSAGE_BYTES):
            try:
                message = json.loads(line[max(line.find(b"{"), 0) :].decode(errors="replace"))
            except (ValueError, RecursionError):
                message = None
            if isinstance(message, dict) and "jsonrpc" in message:
                self._messages.put(message)
            elif line.startswith(b"{") and b'"jsonrpc"' in line:
                self._messages.put(_DAMAGED)
            else:  # Such as a banner, or the reason why it will not start.
                os.write(2, line[:2000].rstrip() + b"\n")
        self._messages.put(None)

    def _watch(self) -> None:
        """A process that the agent left behind may hold its output open."""
        self.process.wait()
        time.sleep(_SECONDS_TO_EXIT)
        self._messages.put(None)

    def send(self, **message: object) -> None:
        assert self.process.stdin
        with suppress(BrokenPipeError):  # `receive` tells how it ended.
            self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            self.process.stdin.flush()

    def receive(self) -> Json:
        if (message := self._messages.get()) is None:
            raise Stop({"exit_code": self.close()})
        return message

    def close(self) -> int:
        """Give it a moment to save its session. The runner ends whatever is left."""
        assert self.process.stdin
        with suppress(BrokenPipeError):
            self.process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            return self.process.wait(_SECONDS_TO_EXIT)
        self.process.terminate()
        return 0


class Client:
    def __init__(self, agent: Agent, job: Json) -> None:
        self._agent, self._job = agent, job
        self._requests = 0
        self._session = ""
        self._prompted = ""
        """The latest prompt."""
        self._is_loaded = False
        self._is_silent_since_refusal = False
        self._calls: dict[str, Json] = {}
        """What is known of each unfinished tool call, by its id. An update holds only what has changed."""

    def initialize(self) -> Json:
        hello = self._call(
            "initialize",
            protocolVersion=_VERSION,
            clientInfo={"name": "agent-flow", "version": "1"},
            clientCapabilities={"session": {"tokenUsage": {}}},
        )
        if (version := hello.get("protocolVersion")) != _VERSION:
            raise Stop({"unusable": f"it speaks version {version} of the Agent Client Protocol, and not {_VERSION}."})
        return hello

    def take_turn(self) -> Json:
        job, hello = self._job, self.initialize()
        offers = hello.get("agentCapabilities") or {}
        of_sessions = {name for name, value in (offers.get("sessionCapabilities") or {}).items() if value is not None}
        reopen = "session/resume" if "resume" in of_sessions else "session/load" if offers.get("loadSession") else None
        setup, prompt = {"cwd": job["checkout"], "mcpServers": self._servers(offers)}, job["prompt"]
        if "additionalDirectories" in of_sessions:
            setup["additionalDirectories"] = [job["packet"]]
        if job["instructions"] and "systemPrompt" in of_sessions:
            setup["systemPrompt"] = {"mode": "append", "content": [{"type": "text", "text": job["instructions"]}]}
        elif job["instructions"] and not job["session"]:
            prompt = f"{job['instructions']}\n\n{prompt}"
        method = (reopen or "session/load") if job["session"] else "session/new"
        state = self._open(method, setup | ({"sessionId": job["session"]} if job["session"] else {}), hello)
        self._is_loaded = method == "session/load"
        self._session = job["session"] or state["sessionId"]
        emit("session", id=self._session if reopen else None)
        self._choose_effort(self._choose_model(state))
        return self._prompt(prompt)

    def _open(self, method: str, setup: Json, hello: Json) -> Json:
        """We never choose a way to sign in, since the protocol does not say which would wait for a browser."""
        chosen = self._job["auth_method"]
        ways = [way["id"] for way in hello.get("authMethods") or () if way.get("type") != "terminal"]
        if chosen and chosen not in ways:
            raise Stop({"unusable": f"it has no auth_method {chosen}. It offers {', '.join(ways) or 'none'}."})
        if chosen:
            self._call("authenticate", methodId=chosen)
        try:
            return self._call(method, **setup)
        except Stop as stop:
            if ways and not chosen and stop.args[0].get("error", {}).get("code") == _AUTH_REQUIRED:
                stop.args[0]["advice"] = f"Set auth_method to the one of these that takes a key: {', '.join(ways)}."
            raise

    def _prompt(self, text: str) -> Json:
        """Some agents take a refusal for their user's wish to speak, and end their turn. They are asked to go on."""
        for _ in range(_MAX_PROMPTS):
            self._prompted, self._is_silent_since_refusal = text, False
            result = self._call("session/prompt", sessionId=self._session, prompt=[{"type": "text", "text": text}])
            emit("turn", usage=result.get("usage"))
            if not (self._is_silent_since_refusal and result.get("stopReason") in ("end_turn", "cancelled")):
                break
            emit("discard")
            text = _GO_ON
        return result

    def _servers(self, offers: Json) -> list[Json]:
        """The job is saved in a file, so it names the variables that hold a server's tokens."""
        servers = []
        for server in self._job["servers"]:
            if server["script"]:
                env = [{"name": name, "value": os.environ[name]} for name in server["variables"]]
                servers.append({"name": server["name"], "command": "/bin/sh", "args": [server["script"]], "env": env})
            elif (offers.get("mcpCapabilities") or {}).get("http"):
                headers = [{"name": name, "value": os.environ[held]} for name, held in server["headers"].items()]
                servers.append({"type": "http", "name": server["name"], "url": server["url"], "headers": headers})
            else:
                emit("notice", text=f"the MCP server {server['name']} is left out: this agent takes none on HTTP.")
        return servers

    def _choose_model(self, state: Json) -> Json:
        """Returns the session's state, whose options may depend on the model."""
        if not (model := self._job["model"]):
            return state
        option, choices = _option(state, "model")
        if model not in choices:
            advice = f"It offers {', '.join(list(choices)[:30])}." if choices else "It offers no choice."
            raise Stop({"unusable": f"it has no model {model}. {advice} Or name it with {{model}} in argv or env."})
        return self._set(option, choices[model]) or state

    def _choose_effort(self, state: Json) -> None:
        level, is_configured = self._job["effort"] or (None, False)
        option, choices = _option(state, "thought_level")
        if level in choices:
            self._set(option, choices[level])
        elif is_configured:
            emit("notice", text=f"this agent offers no effort {level}, so it uses its own.")

    def _set(self, option: Json, value: str) -> Json:
        if option.get("currentValue") == value:
            return {}
        return self._call("session/set_config_option", sessionId=self._session, configId=option["id"], value=value)

    def _call(self, method: str, **params: object) -> Json:
        """Send a request, and serve the agent until it answers."""
        self._requests += 1
        self._agent.send(id=self._requests, method=method, params=params)
        while True:
            message = self._agent.receive()
            if message is _DAMAGED:
                emit("discard")
            elif "method" in message:
                self._serve(message, message.get("params") or {})
            # An agent that could not parse the request answers with no id.
            elif message.get("id") in (self._requests, None) and message.get("error"):
                raise Stop({"error": message["error"]})
            elif message.get("id") == self._requests:
                return message.get("result") or {}

    def _serve(self, message: Json, params: Json) -> None:
        method = message["method"]
        if "id" not in message:
            is_ours = method in _UPDATES and params.get("sessionId", self._session) == self._session
            # Whatever comes before the prompt is the history of a loaded session, which has been counted already.
            if is_ours and self._prompted:
                self._report(params["update"])
        elif method == "session/request_permission":
            self._agent.send(id=message["id"], result={"outcome": self._decide(params)})
        else:
            self._agent.send(id=message["id"], error={"code": _METHOD_NOT_FOUND, "message": "Method not found"})

    def _report(self, update: Json) -> None:
        said_by_us = update["content"].get("text", "") if update.get("sessionUpdate") == "user_message_chunk" else ""
        if self._is_loaded and said_by_us not in self._prompted:
            # Nothing marks where the history ends, so an old reply would pass for the new one.
            raise Stop({"broken": "it replayed its session after saying that it had loaded it."})
        if update.get("sessionUpdate") in ("tool_call", "tool_call_update"):
            self._track(update)
        else:
            emit("update", update=update)
        if update.get("sessionUpdate") == "agent_message_chunk" and update["content"].get("text"):
            self._is_silent_since_refusal = False

    def _track(self, update: Json) -> None:
        """A running command's whole output may come again with each new line, so it is printed only at the end."""
        call = self._calls.setdefault(update["toolCallId"], {})
        call.update((name, value) for name, value in update.items() if value)
        if call.get("status") in ("completed", "failed"):
            emit("tool", call=self._calls.pop(update["toolCallId"]))
        else:
            emit("tool", call={name: value for name, value in call.items() if name not in ("content", "rawOutput")})

    def _decide(self, request: Json) -> Json:
        """The sandbox is what confines an agent. A refusal only keeps one that may not write to its role."""
        asked = request["toolCall"]
        # OpenCode asks about a folder, as "other", on behalf of a call of any kind. What the call has said stands.
        known = {name: value for name, value in self._calls.get(asked["toolCallId"], {}).items() if value != "other"}
        self._track(asked | known | {"rawInput": known.get("rawInput") or asked.get("rawInput")})
        is_allowed = self._job["writable"] or not {asked.get("kind"), known.get("kind")} & {*_NOT_FOR_READERS}
        if not is_allowed:
            self._is_silent_since_refusal = True
            emit("notice", text=f"refused, since this role only reads: {asked.get('title') or known.get('title')}")
        options = {option["kind"]: option["optionId"] for option in reversed(request["options"])}
        for kind in ("allow_once", "allow_always") if is_allowed else ("reject_once", "reject_always"):
            if kind in options:
                return {"outcome": "selected", "optionId": options[kind]}
        return {"outcome": "cancelled"}


def _option(state: Json, category: str) -> tuple[Json, dict[str, str]]:
    """One of a session's options, and its values by themselves and by their names."""
    option: Json = next((each for each in state.get("configOptions") or () if each.get("category") == category), {})
    choices = [choice for entry in option.get("options", ()) for choice in entry.get("options", [entry])]
    values = {choice["value"]: choice["value"] for choice in choices}
    return option, values | {choice["name"]: choice["value"] for choice in choices if choice["name"] not in values}


def main() -> int:
    """With an empty job it only greets the agent, and prints its name and version as plain text."""
    job = json.load(sys.stdin)
    try:
        agent = Agent(sys.argv[1:], job.get("start_in"))
    except OSError as error:
        print(error, file=sys.stderr)
        return 127
    try:
        if job:
            emit("end", result=Client(agent, job).take_turn())
        else:
            about = Client(agent, job).initialize().get("agentInfo") or {}
            print(about.get("name", "an ACP agent"), about.get("version", ""))
    except Stop as stop:
        emit("end", **stop.args[0])
        return 1
    except (LookupError, TypeError, AttributeError) as error:
        emit("end", broken=repr(error))
        return 1
    finally:
        agent.close()
    return 0


if __name__ == "__main__":
    code = main()
    sys.stdout.flush()
    os._exit(code)  # A thread may still be reading the agent's output, on which Python's own exit would abort.
