"""The handle of a back end that serves the proxy, and confines nothing."""

from orchestrator.sandbox.runner.handle import SandboxHandle
from orchestrator.sandbox.runner.listeners import listen_on_loopback
from orchestrator.sandbox.runner.processes import spawn


class Leaky(SandboxHandle):
    def start(self, command, proxy):
        listeners = listen_on_loopback(proxy.own_ports)
        child = spawn(command)
        proxy.serve(listeners)
        return child
