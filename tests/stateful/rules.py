"""The agent-flow.toml of a story, and what it means, worked out without agent-flow."""

import json
from dataclasses import asdict, dataclass

_GATES = {
    "no-bugs": "! grep -rs BUG src deploy | grep .",
    "no-todos": "! grep -rs TODO src deploy | grep .",
    "one-port": "! grep -rs PORT src deploy | sed 1d | grep .",
}
"""Two changes can each pass the last one alone, and fail it together."""
_MOST = {"no-bugs": ("BUG", 0), "no-todos": ("TODO", 0), "one-port": ("PORT", 1)}
CHOICES = {
    "gates": (["no-bugs"], ["no-bugs", "no-todos"], ["no-bugs", "one-port"], list(_GATES)),
    "protected": ([], ["deploy/"], ["deploy/", "src/shared.txt"]),
    "policy": ("ask", "auto", "auto"),
    "method": ("squash", "merge"),
    "planner": ("none", "plans", "plans", "needs approval"),
    "task_usd": (None, 3),
    "day_usd": (None, 8),
    "parallel": (1, 4),
    "rounds": (1, 3),
}


@dataclass(frozen=True)
class Rules:
    gates: tuple = ("no-bugs",)
    protected: tuple = ("deploy/",)
    policy: str = "ask"
    method: str = "squash"
    planner: str = "none"
    task_usd: int | None = None
    day_usd: int | None = None
    parallel: int = 4
    rounds: int = 3

    @classmethod
    def read(cls, lines):
        return cls(**json.loads(lines[0].removeprefix("#")))

    def text(self):
        """The first line is a comment, from which `read` gets the same rules back."""
        caps = {"task_usd": self.task_usd, "day_usd": self.day_usd}
        tables = [
            f"#{json.dumps(asdict(self))}",
            *(f'[[gates]]\nname = "{name}"\nrun = "{_GATES[name]}"' for name in self.gates),
            f"[paths]\nprotected = {json.dumps(self.protected)}",
            f'[merge]\npolicy = "{self.policy}"\nmethod = "{self.method}"\nveto_window = "2m"',
            f"[limits]\nparallel = {self.parallel}\nrounds = {self.rounds}",
            "[budget]",
            *(f"{key} = {cap}" for key, cap in caps.items() if cap),
            "" if self.planner == "none" else f"[planner]\napprove = {json.dumps(self.planner == 'needs approval')}",
        ]
        return "\n".join(tables) + "\n"

    def failing_gates(self, lines):
        return {gate for gate in self.gates if sum(line.endswith(_MOST[gate][0]) for line in lines) > _MOST[gate][1]}

    def protects(self, path):
        return path == "agent-flow.toml" or path.startswith(tuple(self.protected))
