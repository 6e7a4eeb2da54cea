"""The cost of a run whose CLI reports none."""

from orchestrator.config.harness import Prices
from orchestrator.domain.runs import Usage


def with_cost(usage: Usage, prices: Prices) -> Usage:
    """Fill in a missing cost from the configured prices.

    The cost stays unknown if no price applies. A count of zero tokens means that the CLI reported none, not that the
    run was free.
    """
    if not usage.unpriced_runs:
        return usage
    if prices.input is not None and prices.output is not None and usage.tokens:
        cached = prices.input if prices.cached is None else prices.cached
        fresh = usage.input_tokens - usage.cached_tokens
        cost = (fresh * prices.input + usage.cached_tokens * cached + usage.output_tokens * prices.output) / 1e6
        return usage.but(known_cost_usd=cost + (prices.run or 0), unpriced_runs=0)
    return usage if prices.run is None else usage.but(known_cost_usd=prices.run, unpriced_runs=0)
