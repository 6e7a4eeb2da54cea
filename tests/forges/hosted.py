"""A world whose repository is on a forge, with words for what a maintainer sees there."""

from orchestrator.forges.markup import marker_of
from tests.support.world import until


class Hosted:
    def __init__(self, world, site):
        self.world, self.site = world, site
        site.seed(world.repo)
        world.monkeypatch.setenv("BOT_TOKEN", site.tokens["bot"])
        self.configure()

    def __getattr__(self, name):
        return getattr(self.world, name)

    def configure(self, toml="", forge="", url=None, poll="1h", confined=False, **options):
        """Most of these tests are not about the sandbox, and are quicker without it."""
        options["sandbox"] = "" if confined else 'backend = "none"'
        table = f'kind = "{self.site.kind}"\nurl = "{url or self.site.url}"\ntoken_env = "BOT_TOKEN"\npoll = "{poll}"'
        grace = "" if "ci_grace" in forge else "ci_grace = 0"
        self.world.configure(f'base = "{self.site.base}"\n{toml}\n[forge]\n{table}\n{grace}\n{forge}', **options)

    def tasks(self):
        return self.do("status")["tasks"]

    def task(self):
        return next(reversed(self.tasks()), None)

    def serve(self):
        """Start a daemon, let it do all that it can, and return the latest task."""
        done = self.flow("serve", "--until-idle")
        assert done.code == 0, done.err
        assert "fault in agent-flow" not in done.err, done.err
        self.last_log = done.err
        return self.task()

    def serve_until(self, state, **expected):
        """For what a forge takes a moment to notice."""
        return until(lambda: self._if(self.serve(), state, expected), 240)

    def start_daemon(self):
        with (self.folder / "daemon.log").open("ab") as log:
            return self.spawn("serve", stdout=log, stderr=log)

    def wait_for(self, state, **expected):
        return until(lambda: self._if(self.task(), state, expected))

    def _if(self, task, state, expected):
        return task if task and stands(task) == state and expected.items() <= task.items() else None

    def propose(self, **issue):
        """From a labelled issue to a pull request at the approval gate."""
        self.issue = self.site.open_issue(**issue)
        task = self.serve_until("approval")
        self.pr = task["source"]["pr"]
        return task

    def pull(self):
        return self.site.api("maintainer", "GET", f"/pulls/{self.pr}")

    def noticed(self, head):
        until(lambda: self.pull()["head"]["sha"] == head)
        return head

    def posts(self, number, kind=""):
        """The texts of our comments there, of one kind."""
        return [c.body for c in self.site.forge.comments(number) if kind in (marker_of(c.body) or "\0") != "\0"]

    def on_base(self, path="greeting.txt"):
        return self.site.read(self.site.base, "show", f"HEAD:{path}")

    def prompts(self):
        return "\n".join(call.prompt + "\n".join(call.packet.values()) for call in self.calls())


def stands(task):
    return task["waiting_for"] or task["status"]
