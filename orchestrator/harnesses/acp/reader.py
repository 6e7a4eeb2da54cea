"""Reads what `client.py` prints."""

import json
import sys
from collections.abc import Iterator

from orchestrator.domain.runs import Activity, Failure, FailureKind
from orchestrator.harnesses import failures
from orchestrator.harnesses.acp.usage import Meter
from orchestrator.harnesses.base import AgentResult, EventReader, Json, narration, notice, tool_call
from orchestrator.review.extraction import MAX_MESSAGE_BYTES
from orchestrator.review.reading import Command, FileRead, Search, ToolUse

_ERROR_CODES: dict[int, FailureKind] = {-32000: "auth", -32003: "limit", -32004: "transient"}
_STOP_REASONS = {
    "max_tokens": "the model reached its limit on tokens before it had finished.",
    "max_turn_requests": "it reached its own limit on requests before it had finished.",
    "refusal": "the model refused to go on.",
    "cancelled": "it cancelled its turn.",
}
_PATH_KEYS = ("path", "file_path", "filePath", "absolute_path")


class AcpReader(EventReader):
    reports_tools = True

    def __init__(self, meter: Meter) -> None:
        super().__init__()
        self._meter = meter
        self._pieces: list[str] = []
        self._length = 0
        self._message_id: str | None = None
        self._announced: set[str] = set()
        self._provider_error: Failure | None = None
        self._is_cut_off = False
        """Whether OpenCode's latest request reached the limit on tokens, which it calls an ordinary end."""
        self._end: Json | None = None

    def on_event(self, event: Json) -> Iterator[Activity]:
        match event["type"]:
            case "session":
                self.session = event["id"]
            case "notice":
                yield notice(event["text"])
            case "discard":
                yield from self._end_message()
            case "tool":
                yield from self._on_tool(call := event["call"])
                if call.get("status") in ("completed", "failed"):  # Some models give every call the same id.
                    self._announced.discard(call["toolCallId"])
            case "update":
                yield from self._on_update(event["update"])
            case "end":
                self._end = event
            case "turn" if isinstance(event["usage"], dict):
                self._meter.on_turn(event["usage"])
        # The budgets are checked whenever this is another object.
        if (usage := self._meter.usage) != self.so_far:
            self.so_far = usage

    def _on_update(self, update: Json) -> Iterator[Activity]:
        self._meter.on_update(update)
        match update:
            case {"_meta": {"retry": True}}:  # From Gemini CLI or our plugin: what it was saying has been given up.
                self.forget_message()
            case {"_is_cut_off": bool(is_cut_off)}:
                self._is_cut_off = is_cut_off
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": str(text)}} if text:
                if update.get("messageId") != self._message_id:
                    self._message_id = update.get("messageId")
                    yield from self._end_message()
                self._length += len(text)
                if self._length <= MAX_MESSAGE_BYTES:
                    self._pieces.append(text)
            case {"sessionUpdate": "_provider_error", "message": str(message)}:
                self._provider_error = failure = failures.classify(message, update.get("status"))
                if update.get("retries"):
                    yield notice(f"retrying after a provider error: {message}")
                    self.refusal = failure if failure.kind in ("auth", "limit") else None

    def _end_message(self) -> list[Activity]:
        """Something follows the latest message, so it is not the reply."""
        said = narration("".join(self._pieces))
        self.forget_message()
        return said

    def forget_message(self) -> None:
        self._pieces, self._length = [], 0

    def _on_tool(self, call: Json) -> Iterator[Activity]:
        """A call is logged once its arguments are known, which is often after it has begun."""
        if call["toolCallId"] in self._announced:
            return
        yield from self._end_message()
        name, title = call.get("kind", "other"), str(call.get("title", ""))
        activity = tool_call(name, {"path": _path(call)} | _arguments(call))
        has_subject = activity.text != name
        if has_subject or call.get("status", "pending") != "pending":
            self._announced.add(call["toolCallId"])
            yield activity if has_subject and name != "other" else tool_call(title or name, _arguments(call))

    def tool_uses_in(self, event: Json) -> Iterator[ToolUse]:
        if event["type"] != "tool" or (call := event["call"]).get("status") != "completed":
            return
        match call.get("kind"):
            case "read" if path := _path(call):
                yield FileRead(path, _output(call) or None, _lines(call))
            case "search":
                yield Search(_path(call) or ".", _output(call))
            case "execute":
                command = _arguments(call).get("command") or call["title"]
                yield Command(command if isinstance(command, str) else " ".join(command), _output(call))

    def finish(self, exit_code: int, stderr: str) -> AgentResult:
        return AgentResult(self._reply(exit_code, stderr), self.so_far, self.session)

    def _reply(self, exit_code: int, stderr: str) -> str | Failure:
        match self._end:
            case {"result": {"stopReason": "end_turn"}} if self._length > MAX_MESSAGE_BYTES:
                return Failure(kind="crash", message="its reply is over the limit of 16 MiB.")
            case {"result": {"stopReason": "end_turn"}} if self._is_cut_off:
                return Failure(kind="crash", message=_STOP_REASONS["max_tokens"])
            case {"result": {"stopReason": "end_turn"}}:
                return "".join(self._pieces)
            case {"result": {"stopReason": str(reason)}} if reason in _STOP_REASONS:
                return Failure(kind="crash", message=_STOP_REASONS[reason])
            case {"error": dict(error), "advice": str(advice)}:
                failure = self._failure(error)
                return failure.but(message=f"{failure.message.rstrip('.')}. {advice}")
            case {"error": dict(error)}:
                return self._failure(error)
            case {"unusable": str(message)}:
                return Failure(kind="environment", message=message)
            case {"exit_code": int(code)}:
                failure = failures.from_exit(code, stderr)
                return failure.but(message=f"it ended with no answer over ACP: {failure.message}")
            case None:
                return failures.from_exit(exit_code, stderr)
        fault = self._end.get("broken") or f"its turn ended with {self._end.get('result')}"
        return Failure(kind="crash", message=f"it broke the Agent Client Protocol: {fault!s:.300}")

    def _failure(self, error: Json) -> Failure:
        # "Internal error" is JSON-RPC's name for any error, and would be read as the provider's.
        message = str(error.get("message", "")).removeprefix("Internal error").lstrip(": ")
        if self._provider_error and message and message[:100] in self._provider_error.message:
            return self._provider_error  # It has the HTTP status, which the agent's own error lacks.
        data = error.get("data") or ""
        details = data.get("details", data) if isinstance(data, dict) else data
        text = f"{message} {details if isinstance(details, str) else json.dumps(details)}".strip()
        code = error["code"] if isinstance(error.get("code"), int) else 0
        status = code if 400 <= code < 600 else None  # Qwen Code gives the provider's.
        failure = failures.classify(text or "it gave an error with no reason.", status)
        # Some agents give -32000 for any error of the provider's, so the words count first.
        is_telling = code in _ERROR_CODES and (failure.kind == "crash" or code != -32000)
        return failure.but(kind=_ERROR_CODES[code]) if is_telling else failure


def _arguments(call: Json) -> Json:
    return arguments if isinstance(arguments := call.get("rawInput"), dict) else {}


def _path(call: Json) -> str | None:
    """A command's location is only the folder in which it runs."""
    places = [place.get("path") for place in call.get("locations", ()) if call.get("kind") != "execute"]
    return next((path for path in (*map(_arguments(call).get, _PATH_KEYS), *places) if isinstance(path, str)), None)


def _lines(call: Json) -> tuple[int, int] | None:
    """The part of a file that a read asked for, in the words that agents commonly use."""
    first, limit, last = (
        next((value for value in map(_arguments(call).get, names) if isinstance(value, int) and value > 0), 0)
        for names in (("offset", "line", "start_line"), ("limit",), ("end_line",))
    )
    if not (first or limit or last):
        return None
    first = first or 1
    return first, last or (first + limit - 1 if limit else sys.maxsize)


def _output(call: Json) -> str:
    """`content` is for display and may be shortened, and `rawOutput` has no set form, so both are taken."""
    raw = call.get("rawOutput")
    texts = [block["content"].get("text") for block in call.get("content", ()) if block["type"] == "content"]
    texts += [raw.get("output"), raw.get("stdout")] if isinstance(raw, dict) else [raw]
    return "\n".join(text for text in texts if text and isinstance(text, str))
