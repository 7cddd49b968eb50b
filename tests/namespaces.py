"""Makes a small internet of Linux network namespaces, which has no route to any real network.

Each machine is a namespace with one veth link to a router, which is a namespace too. This needs root.
"""

import ctypes
import os
import secrets
import signal
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

ROUTER = "router"
ROUTER_ADDRESS = "45.0.0.1"
"""The addresses look public, because a partner's region refuses to check any other."""


def _ip(command):
    done = subprocess.run(["ip", *command.split()], capture_output=True, text=True)
    assert done.returncode == 0, f"`ip {command}` failed. Network namespaces need root. {done.stderr}"
    return done.stdout


def _enter(file):
    if ctypes.CDLL(None, use_errno=True).setns(file.fileno(), 0):
        raise OSError(ctypes.get_errno(), "Cannot enter the network namespace")


class Internet(ExitStack):
    """Leaving the `with` block ends whatever still runs on the machines, and removes them."""

    def __init__(self):
        super().__init__()
        self._prefix = f"muster-{secrets.token_hex(4)}-"
        self._router = self._prefix + ROUTER
        self.addresses = {}

    def connect(self, *machines):
        self._create(self._router)
        _ip(f"-n {self._router} address add {ROUTER_ADDRESS}/32 dev lo")
        with self.on(ROUTER):
            Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
        for number, machine in enumerate(machines, 1):
            namespace, network = self._prefix + machine, f"45.0.{number}"
            self.addresses[machine] = f"{network}.2"
            self._create(namespace)
            _ip(f"-n {self._router} link add {machine} type veth peer name uplink netns {namespace}")
            _ip(f"-n {self._router} address add {network}.1/24 dev {machine}")
            _ip(f"-n {namespace} address add {network}.2/24 dev uplink")
            _ip(f"-n {namespace} link set uplink up")
            self.set_link(machine, "up")
            _ip(f"-n {namespace} route add default via {network}.1")

    def set_link(self, machine, state):
        _ip(f"-n {self._router} link set {machine} {state}")

    @contextmanager
    def on(self, machine):
        """Move this thread to a machine. The sockets, threads and processes that it makes stay there."""
        with (
            Path("/proc/thread-self/ns/net").open("rb") as before,
            Path("/run/netns", self._prefix + machine).open("rb") as there,
        ):
            _enter(there)
            try:
                yield
            finally:
                _enter(before)

    def _create(self, namespace):
        _ip(f"netns add {namespace}")
        self.callback(self._remove, namespace)
        _ip(f"-n {namespace} link set lo up")

    def _remove(self, namespace):
        for pid in {*map(int, _ip(f"netns pids {namespace}").split())} - {os.getpid()}:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        _ip(f"netns delete {namespace}")
