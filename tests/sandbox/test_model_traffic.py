"""What the model sends is activity, though the agent prints nothing. Other traffic is not, and nor is a dead stream."""

import os
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from orchestrator.config.sandbox import SandboxConfig
from orchestrator.sandbox.backend import Access, StepFolders
from orchestrator.sandbox.bubblewrap.backend import Bubblewrap
from orchestrator.sandbox.indexes import Indexes
from orchestrator.sandbox.network import NetworkAccess, gateway_to, proxy_variables
from orchestrator.sandbox.runs import Run, RunSecrets, RunSpec
from tests.support.marks import linux_only
from tests.support.web_server import certificate, fetch
from tests.support.world import PYTHON

STALL_SECONDS = 3


class Thinker(BaseHTTPRequestHandler):
    """Keeps its stream open until the test is over. At /thinking it sends a little all the while."""

    def log_message(self, *args):
        pass

    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        while not self.server.is_over.wait(0.05):
            self.wfile.write(b": thinking\n\n" if self.path == "/thinking" else b"")


@pytest.fixture
def thinker():
    servers = []

    def start(tls=None):
        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Thinker))
        server.is_over, server.handle_error = threading.Event(), lambda *_: None
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        return f"{'https' if tls else 'http'}://localhost:{server.server_port}"

    yield start
    for server in servers:
        server.is_over.set()
        server.shutdown()
        server.server_close()


@linux_only
def test_only_a_model_that_is_sending_keeps_a_silent_agent_from_stalling(world, thinker):
    plain, secure = thinker(), thinker(certificate(world.stage))
    with_key = NetworkAccess(gateway=gateway_to(plain)[0])
    cases = {
        "behind the gateway": (with_key, fetch(f"{plain}/thinking")),
        "in a tunnel": (NetworkAccess(endpoints=[secure]), fetch(f"{secure}/thinking", through_proxy=True)),
        "a dead stream": (with_key, fetch(f"{plain}/dead")),
        "another host": (NetworkAccess(hosts=[plain.removeprefix("http://")]), fetch(f"{plain}/thinking")),
    }
    sandbox = Bubblewrap(SandboxConfig(), world.repo, (), world.folder / "state")
    access = Access(StepFolders(world.stage, world.stage, world.stage), writable=True, programs=[PYTHON])
    authority = sandbox.inside(access.folders).checkout / "authority.pem"
    runs = {name: Run(world.folder / name) for name in cases}
    for name, (allowed, script) in cases.items():
        network, argv = allowed.network((), Indexes()), tuple(sandbox.wrap(["/bin/sh", "-c", script], access))
        limits = {"timeout": 2 * STALL_SECONDS, "stall_timeout": STALL_SECONDS}
        env = {"PATH": os.defpath, "SSL_CERT_FILE": str(authority), **proxy_variables(network)}
        spec = RunSpec(argv=argv, cwd="/", handle=sandbox.handle, network=network, **limits)
        runs[name].start(spec, RunSecrets(env=env))

    assert {name: run.wait().ending for name, run in runs.items()} == {
        "behind the gateway": "timeout",
        "in a tunnel": "timeout",
        "a dead stream": "stalled",
        "another host": "stalled",
    }
