"""Builds the command that the srt handle starts. Every command loads this module, so it imports the rest late."""

import json
import sys
from collections.abc import Sequence
from functools import cached_property

from orchestrator.sandbox.backend import Access, Sandbox, unavailable
from orchestrator.sandbox.trial import failure_to_start


class Srt(Sandbox):
    name = "sandbox-runtime"
    handle = "orchestrator.sandbox.srt.handle:SrtHandle"
    error_prefix = "srt: "
    shares_loopback = True
    allows_nesting = False

    def wrap(self, argv: Sequence[str], access: Access) -> list[str]:
        from orchestrator.sandbox.srt.paths import plan

        return [json.dumps(self._install), json.dumps(plan(self, access, on_macos=sys.platform == "darwin")), *argv]

    def verify(self) -> None:
        if reason := failure_to_start(self):
            from orchestrator.sandbox.srt.install import remedy

            raise unavailable(f"sandbox-runtime cannot start a sandbox here: {reason}\n{remedy()}")

    @cached_property
    def _install(self) -> Sequence[str]:
        from orchestrator.sandbox.srt.install import find_install

        return find_install()
