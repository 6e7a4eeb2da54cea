"""Has the release fill a store, through its own commands, with a task in each state. A task's title names its state."""

from tests.support.world import blocker, rejecting

OWN_FILE = {"write": {}, "sh": "echo $AGENT_FLOW_ROUND > task-$AGENT_FLOW_TASK.txt"}
PRICE = 0.25
"""Of one agent run, in dollars."""
SETTLED = {
    "done": "done",
    "cancelled": "cancelled",
    "approval": "approval",
    "escalated": "operator",
    "question": "operator",
    "dismissed": "approval",
    "taken": "handback",
    "plan approval": "operator",
    "veto": "veto",
    "budget": "budget",
    "provider": "provider",
    "queued": "queued",
    "dependency": "dependency",
}
"""What each task waits for, or else its status."""


class Backlog:
    def __init__(self, world, version):
        self.world, self.version = world, version
        self.ids, self.turns = {}, {"implementer": [OWN_FILE]}
        self.configure()

    def configure(self, toml=""):
        """The gate waits for as long as the stage has a file `hold-task-N.txt` for a task file in its checkout."""
        hold = f"{self.world.stage}/hold-$file"
        gate = f"for file in task-*; do while test -e {hold}; do touch {hold}.reached; sleep 0.1; done; done"
        limits = '[limits]\nparallel = 8\nprovider_retry = "1d"'
        self.world.configure(f"{limits}\n{toml}", gate=gate, harness=f"prices.run = {PRICE}")

    def add(self, title, *flags, **turns):
        """`turns` is the script of this task's agents, by their names."""
        number = self.ids[title] = self.version.do("add", title, *flags)["id"]
        self.turns |= {f"{name} {number}": script for name, script in turns.items()}
        self.world.script(**self.turns)
        return number

    def work(self):
        self.version.do("serve", "--until-idle")

    def fill(self):
        """Tasks in which nothing is running, and a standalone review that rejects an uncommitted edit."""
        ids, do = self.ids, self.version.do
        for title in ("done", "cancelled"):
            self.add(title)
        self.add("approval", general=[rejecting(blocker(file=None)), {}])
        self.add("escalated", general=[rejecting(blocker(file=None, category="ARCH_ERROR")), {}])
        asking = {"reply": {"status": "needs_human", "question": "Which greeting?"}}
        self.add("question", implementer=[OWN_FILE | asking, OWN_FILE])
        finding = blocker("It is rude.", file=f"task-{len(ids) + 1}.txt", category="ARCH_ERROR", defect="rude")
        self.add("dismissed", general=[rejecting(finding)])
        self.add("taken")
        self.work()
        do("approve", ids["done"])
        do("cancel", ids["cancelled"])
        do("dismiss", ids["dismissed"], "F1", "--always", "-m", "It is meant to be")
        do("take", ids["taken"])

        self.configure("[planner]\napprove = true")
        self.add("plan approval")
        self.work()
        self.configure('[merge]\npolicy = "auto"\nveto_window = "1d"')
        self.add("veto")
        self.work()
        self.configure()

        self.world.write({"other.txt": "two\n"})
        self.world.script(**self.turns, general=[rejecting(blocker(file="other.txt", replacement="three"))])
        do("review", code=1)
        self.world.script(**self.turns)

    def fill_waiting(self):
        """Tasks that cannot start. No agent runs after this until `unpause`."""
        self.configure("[budget]\nday_usd = 0")
        self.version.do("resume", self.add("budget"), code=3)
        self.configure()
        limited = {"write": {}, "raw": "You've hit your usage limit."}
        self.version.do("resume", self.add("provider", implementer=[limited, OWN_FILE]), code=3)
        self.version.do("pause")
        self.add("dependency", "--after", self.add("queued", "--priority", 2, "--label", "small"))


def waits(version):
    return {task["title"]: task["waiting_for"] or task["status"] for task in version.do("status")["tasks"]}
