"""An operator's clone and some workers. Each has a HOME and a clone of its own."""

import json
import os
import shutil
import signal
import subprocess
import sys
from collections import Counter

from orchestrator.sandbox.runs import Run
from tests.support.world import until

OWN_FILE = {"write": {}, "sh": "echo $WHERE > task-$AGENT_FLOW_TASK.txt"}
AUTO = '[merge]\npolicy = "auto"\nveto_window = 0\n'


class Host:
    def __init__(self, cluster, name, url, remote, enter=(), fleet="", flags=()):
        self.name, self.enter, self.process = name, enter, None
        self.home = cluster.folder / "hosts" / name
        self.repo, self.bin = self.home / "repo", self.home / "bin"
        shutil.copytree(cluster.bin, self.bin, symlinks=True)
        self.env = {**os.environ, "HOME": str(self.home), "PATH": str(self.bin), "WHERE": name}
        subprocess.run([*enter, self.bin / "git", "clone", "-q", *flags, remote, self.repo], check=True)
        self.config = config = self.home / ".config/agent-flow/config.toml"
        config.parent.mkdir(parents=True)
        own = f'name = "{name}"\ntakeover = {cluster.takeover}\n{fleet}'
        config.write_text(f'[limits]\nmin_free_disk = "1MB"\n[store]\nurl = "{url}"\n[fleet]\n{own}')

    def start(self, *flags):
        with (self.home / "log").open("ab") as log:
            argv = [*self.enter, sys.executable, "-m", "orchestrator", "worker", *flags]
            self.process = subprocess.Popen(argv, cwd=self.repo, env=self.env, stdout=log, stderr=log)
        return self

    def send(self, number):
        self.process.send_signal(number)
        if number not in (signal.SIGSTOP, signal.SIGCONT):
            self.process.wait()

    @property
    def log(self):
        return (self.home / "log").read_text()

    def runs(self, task="*"):
        return [Run(fifo.parent) for fifo in self.home.glob(f".local/state/agent-flow/*/tasks/{task}/steps/*/*/stop")]

    def is_running_anything(self):
        return any(run.started and run.result() is None for run in self.runs())

    def close(self):
        if self.process:
            self.send(signal.SIGKILL)
        for run in self.runs():
            run.stop()


class Cluster:
    def __init__(self, world, server, database, takeover):
        self.world, self.server, self.database, self.takeover = world, server, database, takeover
        self.hosts = {}
        world.script(implementer=[OWN_FILE])
        world.join_fleet(server.url(database), f"takeover = {takeover}")
        self.configure()

    def __getattr__(self, name):
        return getattr(self.world, name)

    def configure(self, toml="", **options):
        self.world.configure(toml, sandbox='env = ["WHERE"]', **options)
        self.git("add", "agent-flow.toml")
        self.git("commit", "-q", "--allow-empty", "-m", "Configure")

    def host(self, name, fleet="", **where):
        where = {"url": self.server.url(self.database), "remote": str(self.remote)} | where
        self.hosts[name] = Host(self, name, fleet=fleet, **where)
        return self.hosts[name]

    def start(self, *hosts):
        """Takes hosts, or the names of new ones. Returns once all have joined."""
        hosts = [(self.host(host) if isinstance(host, str) else host).start() for host in hosts]
        for host in hosts:
            self.until_present(host)
        return hosts

    def until_present(self, host):
        def joined():
            assert host.process.poll() is None, host.log
            worker = self.workers().get(host.name, {})
            return (worker.get("pid"), worker.get("state")) == (host.process.pid, "present")

        self.until(joined)

    def until(self, condition):
        """Gently, since each try asks the database."""
        return until(condition, pause=0.15)

    def workers(self):
        return {worker["name"]: worker for worker in self.do("status")["workers"]}

    def add(self, count=1):
        return [self.do("add", "Add a file")["id"] for _ in range(count)][-1]

    def waits(self):
        return [task["waiting_for"] or task["status"] for task in self.do("status")["tasks"]]

    def until_waits(self, *expected):
        self.until(lambda: self.waits() == list(expected))

    def where(self, role, task):
        """The host of each run so far."""
        return [call.env.get("WHERE") for call in self.calls(role) if call.context["task"] == task]

    def until_called(self, role, task, times=1):
        """Returns the host of the last."""
        until(lambda: len(self.where(role, task)) >= times)
        return self.hosts.get(self.where(role, task)[-1])

    def release(self, name):
        (self.stage / name).touch()

    def on_remote(self, *args):
        return self.world.git("--git-dir", str(self.remote), *args)

    def merges(self):
        """How many commits on the remote's base touch each task's file."""
        return Counter(self.on_remote("log", "--format=", "--name-only", "main", "--", "task-*").split())

    def events(self, task, kind):
        events = self.do("audit", "log", task)["events"]
        return [event["payload"] for event in events if event["kind"] == kind]

    def sql(self, statement):
        return self.server.sql(statement, self.database)

    def close(self):
        for host in self.hosts.values():
            host.close()
            if host.process:
                print(f"--- {host.name}\n{host.log}")

    def fault_lines(self):
        lines = [line for host in self.hosts.values() if host.process for line in host.log.splitlines()]
        return [line for line in lines if not line.startswith("{") or "traceback" in json.loads(line)]
