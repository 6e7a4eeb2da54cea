"""The [machine] table: limits over all repositories together. Only the machine's config may have it."""

from orchestrator.config.values import Count, Dollars, Table


class MachineConfig(Table):
    parallel: Count | None = None
    day_usd: Dollars | None = None
    day_tokens: Count | None = None
