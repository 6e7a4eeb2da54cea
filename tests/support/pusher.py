"""A user who pushes to a bare repository, with `review --pre-push` as the hook."""

import io
import subprocess
import sys


class Pusher:
    """A world with a bare `origin`, on a branch with no commits of its own."""

    def __init__(self, world):
        self.world, self.url = world, str(world.folder / "origin.git")
        world.configure('base = "main"', sandbox='backend = "none"')
        (world.repo / ".git/info/exclude").write_text("agent-flow.toml\n")
        self.git("init", "-q", "--bare", "-b", "main", f"--object-format={self.hash}", self.url)
        self.git("remote", "add", "origin", self.url)
        self.git("push", "-qu", "origin", "main")
        self.git("switch", "-qc", "feature")

    def __getattr__(self, name):
        return getattr(self.world, name)

    @property
    def hash(self):
        return self.git("rev-parse", "--show-object-format")

    def hook(self, script):
        hook = self.repo / self.git("rev-parse", "--git-path", "hooks/pre-push")
        hook.write_text(f"#!/bin/sh\n{script}\n")
        hook.chmod(0o755)

    def install(self):
        program = self.bin / "agent-flow"
        program.write_text(f'#!/bin/sh\nexec {sys.executable} -m orchestrator "$@"\n')
        program.chmod(0o755)
        self.hook('exec agent-flow review --pre-push "$@"')

    def git_push(self, *args):
        return subprocess.run(["git", "push", *args], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def feed(self, lines):
        self.monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(lines)))

    def push(self, *args, code=0, flags=()):
        """What git tells its hook is given to the command in this process, which is quicker."""
        self.hook(f'printf "%s\\n" "$@" > {self.stage}/arguments; cat > {self.stage}/lines')
        self.git("push", "--dry-run", *args)
        self.feed((self.stage / "lines").read_bytes())
        result = self.do("review", "--pre-push", *flags, *(self.stage / "arguments").read_text().split(), code=code)
        if code == 0:
            self.git("push", *args)
        return result

    def reviewed(self, *args, **options):
        return self.push(*args, **options)["coverage"]["files"]

    def statuses(self, *args, **options):
        return [ref["status"] for ref in self.push(*args, **options)["push"]["refs"]]

    def move_base(self, files):
        self.git("switch", "-q", "main")
        self.commit(files)
        self.git("push", "--no-verify", "origin", "main")
        self.git("switch", "-q", "feature")

    def on_remote(self):
        return self.git("-C", self.url, "for-each-ref", "--format=%(refname:short)").split()
