"""The [evidence] table."""

from orchestrator.config.values import Table, Wait


class EvidenceConfig(Table):
    enabled: bool = True
    budget: Wait = 300
    """For a round's experiments, beyond the first."""
    required: bool = False
    """Whether an automatic merge needs full evidence."""
