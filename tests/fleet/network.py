"""Hosts on one machine: a network namespace for the servers, and one for each worker, with a cable between."""

import os
import shutil
import subprocess

from tests.support.world import until

_FOLDERS = f"{os.defpath}:/usr/sbin:/sbin"
IP, NSENTER, UNSHARE, SLEEP = (shutil.which(name, path=_FOLDERS) for name in ("ip", "nsenter", "unshare", "sleep"))


def has_namespaces():
    return (
        all((IP, NSENTER, UNSHARE)) and subprocess.run([UNSHARE, "--net", "true"], capture_output=True).returncode == 0
    )


class Namespace:
    """It has no way to this machine's own network, and ends with its last process."""

    def __init__(self):
        self.holder = subprocess.Popen([UNSHARE, "--net", SLEEP, "infinity"])
        path = f"/proc/{self.holder.pid}/ns/net"
        until(lambda: not os.path.samefile(path, "/proc/self/ns/net"))  # noqa: PTH121
        self.enter = [NSENTER, f"--net={path}"]
        self.ip("link set lo up")

    def ip(self, words):
        subprocess.run([*self.enter, IP, *words.split()], check=True)

    def close(self):
        with self.holder:
            self.holder.kill()


class Network:
    def __init__(self):
        self.servers, self.hosts = Namespace(), {}

    def plug_in(self, name):
        """Returns the new host's namespace, and the servers' address as it sees them."""
        self.hosts[name] = host = Namespace()
        subnet = f"10.77.{len(self.hosts)}"
        self.servers.ip(f"link add to-{name} type veth peer name eth0 netns {host.holder.pid}")
        self.servers.ip(f"address add {subnet}.1/24 dev to-{name}")
        host.ip(f"address add {subnet}.2/24 dev eth0")
        host.ip("link set eth0 up")
        self.cable(name, "up")
        return host, f"{subnet}.1"

    def cable(self, name, state):
        self.servers.ip(f"link set to-{name} {state}")

    def close(self):
        for namespace in (self.servers, *self.hosts.values()):
            namespace.close()
