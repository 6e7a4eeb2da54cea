"""Starts an srt sandbox. This module runs in the runner, so it uses only the standard library."""

import json
import os
import socket
import struct
import sys
import tempfile
from pathlib import Path

from orchestrator.sandbox.runner.handle import SandboxHandle
from orchestrator.sandbox.runner.listeners import listen_in_network_of, listen_on_loopback
from orchestrator.sandbox.runner.processes import Child, Command, end_tree, spawn
from orchestrator.sandbox.runner.proxy import Proxy
from orchestrator.sandbox.srt.settings import Install, Plan, RunFolder, settings, start_script
from orchestrator.workspace.files import remove

LAUNCHER = Path(__file__).with_name("launcher.mjs")
_START_SECONDS = 60
_CREDENTIALS = struct.Struct("3i")


class SrtHandle(SandboxHandle):
    def start(self, command: Command, proxy: Proxy) -> Child:
        """The program's arguments and variables go straight into the sandbox. In srt's own environment, which is
        outside, a variable such as NODE_OPTIONS or HOME could make it load a file that an agent wrote."""
        install, plan = Install(*json.loads(command.argv[0])), Plan(*json.loads(command.argv[1]))
        folder = self._make_folder()
        (to_launcher, launchers), (to_shell, shells) = socket.socketpair(), socket.socketpair()
        self.cleanup.enter_context(to_launcher)
        descriptors = (launchers.fileno(), shells.fileno())
        outside = command._replace(
            argv=[install.node, str(LAUNCHER), install.library, str(folder.path), *map(str, descriptors)],
            cwd=str(folder.srt),
            env={"PATH": install.path, "HOME": "/nonexistent", "TMPDIR": str(folder.srt)},
        )
        with launchers, shells:
            child = spawn(outside, pass_fds=descriptors, dies_with_parent=True)
        try:
            with to_shell:
                to_shell.settimeout(_START_SECONDS)
                if sys.platform == "linux":
                    to_shell.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
                to_launcher.sendall(json.dumps(settings(plan, proxy.network, folder, command.stdin)).encode() + b"\n")
                proxy.serve(_listeners(to_shell, proxy, on_macos=plan.on_macos))
                to_shell.sendall(os.fsencode(start_script(plan, command.argv[2:], command.env, folder)))
        except Exception as error:  # noqa: BLE001  Whatever went wrong, the sandbox must not be left waiting.
            end_tree(child)
            raise OSError(child.communicate()[1].decode(errors="replace").strip() or error) from None
        return child

    def _make_folder(self) -> RunFolder:
        folder = RunFolder(Path(tempfile.mkdtemp(prefix="agent-flow-", dir="/tmp")).resolve())
        self.cleanup.callback(remove, folder.path)
        folder.tmp.mkdir()
        folder.srt.mkdir()
        return folder


def _listeners(to_shell: socket.socket, proxy: Proxy, *, on_macos: bool) -> list[socket.socket]:
    """Wait until a shell runs in the sandbox, and listen where it can connect."""
    ready, sender, _, _ = to_shell.recvmsg(1, socket.CMSG_SPACE(_CREDENTIALS.size))
    if not ready:
        raise OSError("sandbox-runtime made no sandbox")
    if on_macos:
        return listen_on_loopback(proxy.own_ports)
    return listen_in_network_of(_CREDENTIALS.unpack(sender[0][2])[0], proxy.ports)
