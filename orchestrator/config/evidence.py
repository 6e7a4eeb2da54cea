"""The [evidence] table."""

from orchestrator.config.values import Seconds, Table, Wait


class EvidenceConfig(Table):
    enabled: bool = True
    budget: Wait = 300
    """For a round's experiments, beyond the first."""
    repro_timeout: Seconds = 120
    """For each script that a reviewer gives with a finding."""
    required: bool = False
    """Whether an automatic merge needs full evidence."""
