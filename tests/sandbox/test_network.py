"""The only way out of a step's network. Every target is a server that the test started."""

import json
import re
import socket

import pytest

from orchestrator.sandbox.runner.outbound import Forbidden, Outbound
from orchestrator.sandbox.runner.routes import Network, Rule, Target, scope_of
from tests.support.back_ends import on_each_back_end
from tests.support.marks import own_loopback
from tests.support.web_server import certificate, fetch
from tests.support.world import PYTHON, until


@pytest.fixture(autouse=True)
def python_in_gates(machine):
    machine.mount_python()


def run_in_every_step(world, command, **config):
    """What the command prints for the setup, the implementer, a gate and the reviewer."""
    setup = json.dumps(f"({command}) > {world.stage}/setup")
    world.configure(f"[workspace]\nsetup = {setup}", gate=f"({command}) > {world.stage}/gate", **config)
    world.script(implementer=[{"sh": command}], reviewer=[{"sh": command}])
    task = world.run()
    saw = {name: (world.stage / name).read_text().strip() for name in ("setup", "gate")}
    return task, saw | {call.role: call.output.strip() for call in world.calls()}


@on_each_back_end()
def test_a_refusal_is_shown_with_the_line_that_allows_it_for_all_but_the_reviewer(world, site):
    server = site()
    task, saw = run_in_every_step(world, fetch(server.url, through_proxy=True))

    line = f'hosts = ["{server.host}"]'
    assert server.requests == []
    assert all(output.startswith("403") and line in output for output in saw.values())
    assert {r["who"]: re.search(r"under (.*)\.", r["remedy"])[1] for r in task["refusals"]} == {
        "implementer": "[sandbox]",
        "gates": "[sandbox]",
        "reviewer general": "[harnesses.scripted]",
    }
    assert all(line in world.flow(command, 1).out for command in ("show", "logs"))

    _, saw = run_in_every_step(world, f"{fetch(server.url)}; {fetch(server.url, through_proxy=True)}", sandbox=line)

    assert "the page" not in saw.pop("reviewer")
    assert set(saw.values()) == {"the page\nthe page"}


@on_each_back_end()
def test_a_harness_reaches_its_own_hosts_in_any_role_and_gates_do_not(world, site):
    server = site(tls=certificate(world.stage))
    world.monkeypatch.setenv("SSL_CERT_FILE", str(world.stage / "authority.pem"))

    _, saw = run_in_every_step(
        world, fetch(server.url, through_proxy=True), harness=f'hosts = ["{server.url}/any/path"]'
    )

    assert [who for who, output in saw.items() if output == "the page"] == ["implementer", "reviewer"]


@own_loopback
@pytest.mark.parametrize(("entry", "reached"), [("*", False), ("127.0.0.1:1", False), ("127.0.0.1", True)])
@on_each_back_end()
def test_loopback_is_reached_only_if_it_is_named(world, site, entry, reached):
    server = site()
    spellings = [f"http://{host}:{server.server_port}" for host in ("localhost", "2130706433", "[::ffff:127.0.0.1]")]
    tries = [fetch(url, through_proxy=True) for url in spellings]
    world.configure(sandbox=f'hosts = ["{entry}"]')
    world.script(implementer=[{"sh": "; ".join([*tries, fetch(server.url)])}])

    world.run()

    assert len(server.requests) == reached


@on_each_back_end()
def test_a_failed_gate_names_what_it_was_refused(world, site):
    server = site()
    world.configure("[limits]\nrepairs = 0", gate=f"{fetch(server.url, through_proxy=True)} > /dev/null; false")

    assert f'hosts = ["{server.host}"]' in world.run(code=3)["gates"][0]["detail"]


@own_loopback
@on_each_back_end()
def test_parallel_tasks_listen_on_the_same_port(world, site):
    port = site().server_port
    (world.stage / "gate.py").write_text(
        f"""
import os, socket, time, uuid
server = socket.create_server(("127.0.0.1", {port}))
open("{world.stage}/up-" + uuid.uuid4().hex, "w")
while sum(name.startswith("up-") for name in os.listdir("{world.stage}")) < 2:
    time.sleep(0.02)
"""
    )
    world.configure(gate=f"{PYTHON} -IS {world.stage}/gate.py")
    for _ in range(2):
        world.do("add", "Improve the greeting")

    tasks = world.do("serve", "--until-idle")["tasks"]

    assert [(task["round"], task["gates"][0]["outcome"]) for task in tasks] == [(1, "passed")] * 2


@on_each_back_end(srt_in_ci=True)
def test_the_proxy_works_on_while_the_supervisor_is_dead(world, site):
    server, stage = site(), world.stage
    waiting = f"touch {stage}/waiting; until test -e {stage}/go; do sleep 0.02; done"
    world.configure(sandbox=f'hosts = ["{server.host}"]')
    world.script(implementer=[{"sh": f"{waiting}; {fetch(server.url, through_proxy=True)}"}])
    supervisor = world.spawn("run", "Improve the greeting")
    until((stage / "waiting").exists)

    supervisor.kill()
    supervisor.wait()
    (stage / "go").touch()

    assert until(world.calls)[0].output == "the page\n"
    assert world.do("resume", 1)["verdict"] == "approve"


def fake_dns(monkeypatch, **names):
    """Names that only this test knows, so that nothing is asked of a real resolver."""

    def getaddrinfo(host, port, *args, **options):
        name = host.decode() if isinstance(host, bytes) else host
        if name == "127.0.0.1":
            return real(host, port, *args, **options)
        if name.partition(".")[0] not in names:
            raise socket.gaierror("no such name")
        return [(0, 0, 0, "", (names[name.partition(".")[0]], port))]

    real = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)


@pytest.mark.parametrize("entry", ["rebound.test", "*.test"])
def test_an_allowed_name_that_resolves_to_loopback_is_refused_until_the_address_is_named(monkeypatch, site, entry):
    server = site()
    fake_dns(monkeypatch, rebound="127.0.0.1")
    target = Target("rebound.test", server.server_port)

    with pytest.raises(Forbidden) as refusal:
        Outbound(Network([Rule.configured(entry)])).connect(target)

    assert refusal.value.entry == server.host
    with Outbound(Network([Rule.configured(entry), Rule.configured(server.host)])).connect(target) as connection:
        assert connection.getpeername()[1] == server.server_port


def test_the_machines_own_proxy_is_used_with_its_password(monkeypatch, site):
    proxy = site({"index.test:443": ""})
    fake_dns(monkeypatch)
    for name in ("no_proxy", "NO_PROXY", "HTTPS_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("https_proxy", f"http://me:p%40ss@{proxy.host}")

    Outbound(Network([Rule.configured("index.test")])).connect(Target("index.test", 443)).close()

    (request,) = proxy.requests
    assert request.method == "CONNECT"
    assert request.headers["proxy-authorization"] == "Basic bWU6cEBzcw=="


@pytest.mark.parametrize(
    ("entry", "host", "covered"),
    [
        ("a.test", "A.test.", True),
        ("a.test", "b.a.test", False),
        ("*.a.test", "b.a.test", True),
        ("*.a.test", "ba.test", False),
        ("a.test:8443", "a.test", False),
    ],
)
def test_what_an_entry_covers(entry, host, covered):
    assert Rule.configured(entry).covers(Target.of(f"https://{host}/")) == covered


@pytest.mark.parametrize(
    ("scope", "addresses"),
    [
        ("local", "127.9.9.9 ::1 0.0.0.0 169.254.1.1 fe80::1%lo ::ffff:127.0.0.1 64:ff9b::7f00:1 2002:7f00:1::"),
        ("private", "10.0.0.1 172.16.0.1 192.168.0.1 100.64.0.1 fd00::1 ::ffff:10.0.0.1"),
        ("public", "11.0.0.1 2400::1"),
    ],
)
def test_an_address_is_local_private_or_public(scope, addresses):
    assert {scope_of(address) for address in addresses.split()} == {scope}


@pytest.mark.parametrize("entry", ["10.0.0.0/8", "a b", "a.test:0", "a.*.test", "me@a.test", ""])
def test_a_bad_entry_is_refused_with_an_example(machine, entry):
    machine.configure(sandbox=f'hosts = ["{entry}"]')

    assert 'sandbox.hosts[1]: give a host such as "example.com"' in machine.run(code=2)["error"]["message"]
