"""The [review] table."""

from typing import Literal

from orchestrator.config.values import Count, Table


class ReviewConfig(Table):
    lean: Literal["off", "lite", "full"] = "lite"
    verify: bool = False
    group_lines: Count = 1500
