"""What one run of an ACP agent has used."""

from orchestrator.domain.runs import Usage
from orchestrator.harnesses.base import Json

_ROUNDING_USD = 1e-9
_SOURCES = ("token_usage", "_meta", "cumulativeUsage", "turn")
"""The ways in which agents report tokens, the most exact first. One agent may use several for the same tokens."""


class Meter:
    def __init__(self, earlier: Usage, *, may_start_over: bool = True) -> None:
        self._may_start_over = may_start_over
        """Whether a running total that is lower than `earlier` began again with the agent's process."""
        self._earlier_usd, self._earlier_tokens = earlier.known_cost_usd, earlier
        self._sums: dict[str, Usage] = {}
        self._context_tokens = 0
        self._session_usd = 0.0

    def on_update(self, update: Json) -> None:
        match update:
            case {"sessionUpdate": "token_usage", "usage": dict(tokens)}:
                self._add("token_usage", tokens, update.get("_cost"))  # The cost is from our plugin for OpenCode.
            case {"sessionUpdate": "usage_update"}:
                self._context_tokens = max(self._context_tokens, _count(update, "used"))
                match update.get("cost"):
                    case {"currency": "USD", "amount": int(amount) | float(amount)} if amount < float("inf"):
                        self._session_usd = max(self._session_usd, amount)
                        if self._may_start_over and 0 < amount < self._earlier_usd - _ROUNDING_USD:
                            self._earlier_usd = 0.0
                if isinstance(total := update.get("cumulativeUsage"), dict):
                    self._on_total(_usage(total))
            case {"_meta": {"usage": dict(tokens)}}:  # Qwen Code's own form.
                self._add("_meta", tokens)

    def on_turn(self, tokens: Json) -> None:
        self._add("turn", tokens)

    def _on_total(self, total: Usage) -> None:
        if self._may_start_over and 0 < total.tokens < self._earlier_tokens.tokens:
            self._earlier_tokens = Usage()
        inputs, outputs, cached = (
            max(getattr(total, name) - getattr(self._earlier_tokens, name), 0)
            for name in ("input_tokens", "output_tokens", "cached_tokens")
        )
        if inputs or outputs:
            self._sums["cumulativeUsage"] = Usage.of(inputs, outputs, cached=min(cached, inputs))

    def _add(self, source: str, tokens: Json, cost: float | None = None) -> None:
        if (usage := _usage(tokens, cost)).tokens:
            self._sums[source] = self._sums.get(source, Usage()) + usage

    @property
    def usage(self) -> Usage:
        # With no report of tokens, we still know that the model has read its whole context once.
        counted = next((self._sums[name] for name in _SOURCES if name in self._sums), Usage.of(self._context_tokens))
        if not counted.unpriced_runs:
            return counted
        # A session's cost is a running total. An agent that does not know its model's prices reports 0.
        cost = self._session_usd - self._earlier_usd
        is_known = cost > _ROUNDING_USD
        if self._session_usd and not (is_known or self._sums):  # It was refused, and told of its session as it stood.
            return Usage.of(0, 0, 0.0)
        return counted.but(known_cost_usd=cost if is_known else 0.0, unpriced_runs=int(not is_known))


def _usage(tokens: Json, cost: float | None = None) -> Usage:
    """Agents differ on whether the input includes what was cached, so it is worked out from the total."""
    outputs, thoughts = _count(tokens, "outputTokens"), _count(tokens, "thoughtTokens")
    if thoughts > outputs:  # They should be a part of it, but Gemini CLI counts them apart.
        outputs += thoughts
    inputs = max(_count(tokens, "totalTokens") - outputs, _count(tokens, "inputTokens"))
    return Usage.of(inputs, outputs, cost or None, min(_count(tokens, "cachedReadTokens"), inputs))


def _count(fields: Json, name: str) -> int:
    return value if isinstance(value := fields.get(name), int) and 0 < value < 10**12 else 0
