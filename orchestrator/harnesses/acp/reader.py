"""Reads what `client.py` prints."""

import json
from collections.abc import Iterator

from orchestrator.domain.runs import Activity, Failure, FailureKind, Usage
from orchestrator.harnesses import failures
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
_ROUNDING_USD = 1e-9


class AcpReader(EventReader):
    reports_tools = True

    def __init__(self, earlier: Usage) -> None:
        super().__init__()
        self._meter = _Meter(earlier)
        self._pieces: list[str] = []
        self._length = 0
        self._message_id: str | None = None
        self._announced: set[str] = set()
        self._provider_error: Failure | None = None
        self._end: Json | None = None

    def on_event(self, event: Json) -> Iterator[Activity]:
        match event["type"]:
            case "session":
                self.session = event["id"]
            case "notice":
                yield notice(event["text"])
            case "tool":
                yield from self._on_tool(event["call"])
            case "update":
                yield from self._on_update(event["update"])
            case "end":
                self._end = event
                self.text = "".join(self._pieces)
                self._meter.on_result(event.get("result") or {})
        # The budgets are checked whenever this is another object.
        if (usage := self._meter.usage) != self.so_far:
            self.so_far = usage

    def _on_update(self, update: Json) -> Iterator[Activity]:
        self._meter.on_update(update)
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
                    yield from self._end_message()
                    yield notice(f"retrying after a provider error: {message}")
                    self.refusal = failure if failure.kind in ("auth", "limit") else None

    def _end_message(self) -> list[Activity]:
        """Something follows the latest message, so it is not the reply."""
        text, self._pieces, self._length = "".join(self._pieces), [], 0
        return narration(text)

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
                yield FileRead(path, _output(call) or None)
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
            case {"result": {"stopReason": "end_turn"}}:
                return self.text
            case {"result": {"stopReason": str(reason)}} if reason in _STOP_REASONS:
                return Failure(kind="crash", message=_STOP_REASONS[reason])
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
        failure = failures.classify(text or "it gave an error with no reason.")
        code = error.get("code")
        # Some agents give -32000 for any error of the provider's, so the words count first.
        is_telling = isinstance(code, int) and code in _ERROR_CODES and (failure.kind == "crash" or code != -32000)
        return failure.but(kind=_ERROR_CODES[error["code"]]) if is_telling else failure


class _Meter:
    """One run's usage. Agents report it in several ways, and the most exact is taken."""

    def __init__(self, earlier: Usage) -> None:
        self._earlier_usd = earlier.known_cost_usd
        self._requests: Usage | None = None
        """The sum of what it has said of each request to the model."""
        self._turn: Usage | None = None
        self._context_tokens = 0
        self._session_usd = 0.0

    def on_update(self, update: Json) -> None:
        match update:
            # The second form is Qwen Code's. A cost comes only from our plugin for OpenCode.
            case {"sessionUpdate": "token_usage", "usage": dict(tokens)} | {"_meta": {"usage": dict(tokens)}}:
                self._requests = (self._requests or Usage()) + _usage(tokens, update.get("_cost"))
            case {"sessionUpdate": "usage_update"}:
                self._context_tokens = max(self._context_tokens, _count(update, "used"))
                match update.get("cost"):
                    case {"currency": "USD", "amount": int(amount) | float(amount)} if amount < float("inf"):
                        self._session_usd = max(self._session_usd, amount)

    def on_result(self, result: Json) -> None:
        if isinstance(tokens := result.get("usage"), dict):
            self._turn = _usage(tokens, None)

    @property
    def usage(self) -> Usage:
        # The model has read its whole context at least once.
        counted = self._requests or self._turn or Usage.of(self._context_tokens)
        if not counted.unpriced_runs:
            return counted
        # A session's cost is a running total. An agent that does not know its model's prices reports 0.
        cost = self._session_usd - self._earlier_usd
        is_known = cost > _ROUNDING_USD
        return counted.but(known_cost_usd=cost if is_known else 0.0, unpriced_runs=int(not is_known))


def _usage(tokens: Json, cost: float | None) -> Usage:
    """Agents differ on whether the input includes what was cached, so it is worked out from the total."""
    outputs = _count(tokens, "outputTokens")
    inputs = max(_count(tokens, "totalTokens") - outputs, _count(tokens, "inputTokens"))
    return Usage.of(inputs, outputs, cost or (None if inputs else 0), min(_count(tokens, "cachedReadTokens"), inputs))


def _count(fields: Json, name: str) -> int:
    return value if isinstance(value := fields.get(name), int) and 0 < value < 10**12 else 0


def _arguments(call: Json) -> Json:
    return arguments if isinstance(arguments := call.get("rawInput"), dict) else {}


def _path(call: Json) -> str | None:
    """A command's location is only the folder in which it runs."""
    places = [place.get("path") for place in call.get("locations", ()) if call.get("kind") != "execute"]
    return next((path for path in (*map(_arguments(call).get, _PATH_KEYS), *places) if isinstance(path, str)), None)


def _output(call: Json) -> str:
    """`content` is for display and may be shortened, and `rawOutput` has no set form, so both are taken."""
    raw = call.get("rawOutput")
    texts = [block["content"].get("text") for block in call.get("content", ()) if block["type"] == "content"]
    texts += [raw.get("output"), raw.get("stdout")] if isinstance(raw, dict) else [raw]
    return "\n".join(text for text in texts if text and isinstance(text, str))
