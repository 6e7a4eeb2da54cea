from functools import partial

import httpx
import pytest
from anyio.from_thread import start_blocking_portal

from orchestrator.bootstrap import open_project
from orchestrator.console.app import application
from orchestrator.console.listener import listen
from orchestrator.console.server import serve
from tests.console.browsing import browser, page  # noqa: F401
from tests.forges.fixtures import github  # noqa: F401
from tests.support.world import until


class Served:
    """A world with a daemon and its console."""

    def __init__(self, world):
        self.world = world
        self.api = httpx.Client(trust_env=False, timeout=60)

    def __getattr__(self, name):
        return getattr(self.world, name)

    def start(self, port=0):
        self.machine_config.write_text(f'limits.min_free_disk = "1MB"\nconsole.port = {port}\n')
        self.do("status")  # It makes the store, which this process does sooner than a new one.
        with (self.folder / "daemon.out").open("w") as out, (self.folder / "daemon.log").open("w") as log:
            self.daemon = self.spawn("serve", stdout=out, stderr=log)
        until(lambda: self.daemon.poll() is not None or self.printed)
        assert self.daemon.poll() is None, self.log
        self.entrance = self.do("console")
        self.url = self.api.base_url = self.entrance["url"]
        self.api.headers["Authorization"] = f"Bearer {self.entrance['token']}"

    @property
    def printed(self):
        return (self.folder / "daemon.out").read_text()

    @property
    def log(self):
        return (self.folder / "daemon.log").read_text()

    def until_task(self, number=1, **wanted):
        def matching():
            task = self.api.get(f"/api/tasks/{number}").json()
            return wanted.items() <= task.items() and task

        return until(matching)


@pytest.fixture
def served(world):
    served = Served(world)
    with served.api:
        yield served
    assert "Traceback" not in served.log


@pytest.fixture
def client(machine):
    """The console with no daemon behind it, for an operator called Robin."""
    headers = {"Authorization": "Bearer " + machine.do("operator", "add", "Robin")["token"]}
    with listen(0) as listener, start_blocking_portal() as portal:
        serving = portal.start_task_soon(serve, partial(application, open_project(machine.repo)), listener)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        try:
            with httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=60) as client:
                yield client
        finally:
            serving.cancel()
