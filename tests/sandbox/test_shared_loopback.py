"""On macOS every step's proxy listens on the one loopback. No step may use another's."""

from types import SimpleNamespace

import httpx
import pytest

from orchestrator.sandbox.indexes import Indexes
from orchestrator.sandbox.network import NetworkAccess, gateway_to, gateway_to_server, proxy_variables, with_own_port
from orchestrator.sandbox.runner.listeners import listen_on_loopback
from orchestrator.sandbox.runner.proxy import Proxy
from orchestrator.sandbox.runner.routes import STEP_HEADER
from orchestrator.sandbox.srt.backend import Srt
from orchestrator.sandbox.srt.install import find_install
from tests.support.clis import KEY
from tests.support.web_server import fetch


@pytest.fixture
def steps(tmp_path, site):
    """Two steps that may reach the same places, each with its proxy listening as it would on a Mac."""

    def start(name):
        model, model_url = gateway_to(server.url.replace("127.0.0.1", "localhost"), shares_loopback=True)
        mcp, mcp_url = gateway_to_server(server.url, 0, "Authorization", shares_loopback=True)
        allowed = NetworkAccess(hosts=[server.host], gateway=model, servers={mcp: ""})
        network = with_own_port(allowed.network((), Indexes()))
        proxy = Proxy(network, {model.port: f"{name}-made-up-key", mcp.port: ""}, tmp_path / name, lambda: None)
        proxy.serve(listen_on_loopback(proxy.own_ports))
        urls = {"proxy": proxy_variables(network)["HTTPS_PROXY"], "model_url": model_url, "mcp_url": mcp_url}
        return SimpleNamespace(network=network, model=model, mcp=mcp, server=server, **urls)

    server = site()
    return start("ours"), start("theirs")


def get(url, headers=None, proxy=None):
    return httpx.get(url, headers=headers, proxy=proxy, trust_env=False, verify=False)


def test_a_proxy_serves_only_the_step_that_has_its_password(steps):
    ours, theirs = steps
    with_our_password = ours.proxy.replace(f":{ours.network.port}", f":{theirs.network.port}")

    for proxy in (with_our_password, f"http://127.0.0.1:{theirs.network.port}"):
        refusal = get(ours.server.url, proxy=proxy)
        assert refusal.status_code == 407
        assert refusal.headers["Proxy-Authenticate"].startswith("Basic "), "git sends a password only when asked"
        with pytest.raises(httpx.ProxyError, match="407"):
            get(f"https://{ours.server.host}", proxy=proxy)
    assert ours.server.requests == []

    assert get(ours.server.url, proxy=ours.proxy).text == "the page"
    assert ours.server.requests[0].headers["Proxy-Authorization"] is None


def test_a_gateway_serves_only_the_step_that_has_its_placeholder(steps):
    ours, theirs = steps
    our_key, our_proof = {"Authorization": f"Bearer {ours.model.placeholder}"}, {STEP_HEADER: ours.mcp.placeholder}

    for url in (theirs.model_url, theirs.mcp_url):
        assert {get(url, headers).status_code for headers in (None, our_key, our_proof)} == {403}
        assert get(url, our_key, proxy=ours.proxy).status_code == 403
    assert ours.server.requests == []

    assert get(ours.model_url, our_key).text == "the page"
    assert get(ours.mcp_url, our_proof).text == "the page"
    to_model, to_mcp = ours.server.requests
    assert to_model.headers["Authorization"] == "Bearer ours-made-up-key"
    assert "placeholder" not in str(to_mcp.headers)


_AS_ON_A_MAC = """
import processes from "node:child_process";
import { syncBuiltinESMExports } from "node:module";
Object.defineProperty(process, "platform", { value: "darwin" });
const { spawn } = processes;
const unconfined = `/bin/sh -c 'shift 2; exec "$@"' sh`;
processes.spawn = (shell, [flag, line], options) =>
  spawn(shell, [flag, line.replace("/usr/bin/sandbox-exec", () => unconfined)], options);
syncBuiltinESMExports();
"""


@pytest.mark.parametrize("back_end", ["srt"])
def test_a_task_runs_by_the_code_for_a_mac_with_only_seatbelt_left_out(world, site):
    model, index = site({"/ask": "the answer"}), site()
    install, node = find_install(), world.folder / "node-on-a-mac"
    (preload := world.folder / "preload.mjs").write_text(_AS_ON_A_MAC)
    node.write_text(f'#!/bin/sh\nexec {install.node} --import {preload} "$@"\n')
    node.chmod(0o755)
    world.monkeypatch.setattr(Srt, "_install", install._replace(node=str(node)))
    world.monkeypatch.setattr("orchestrator.sandbox.srt.backend.sys", SimpleNamespace(platform="darwin"))
    world.monkeypatch.setenv("MADE_UP_KEY", KEY)
    world.configure(harness=f'key_env = "MADE_UP_KEY"\nbase_url = "{model.url}"', sandbox=f'hosts = ["{index.host}"]')
    ask = fetch("$AGENT_FLOW_BASE_URL/ask", "x-api-key: $MADE_UP_KEY")
    world.script(implementer=[{"sh": f"{ask}; {fetch(index.url, through_proxy=True)}"}])

    assert world.run()["verdict"] == "approve"

    implementer, _ = world.calls()
    assert implementer.output == "the answer\nthe page\n"
    assert model.requests[0].headers["x-api-key"] == KEY
    assert implementer.env["xcrun_db"].startswith(implementer.env["TMPDIR"])
