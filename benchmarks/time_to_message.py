"""Measures the time from a server's death to the message about it, with `muster watch` as it comes.

Real servers of the official Python SDK are killed, made to answer errors, frozen, and restarted for 20
seconds. Each fault begins at a random moment, so that it falls anywhere between two checks.
"""

import json
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from benchmarks.stage import arguments, require, spread_of
from muster.local.shared_server import free_port
from tests.rig import until
from tests.workers.probe.mcp.test_official_sdks import PINS, python_of

_KINDS = [("mcp-2", "stateless"), ("mcp-1", "stateful")]
_OUTAGES = ("refuses", "answers errors", "hangs")
_HEALTHY = 2
_INTERVAL_SECONDS = 30
_RESTART_SECONDS = 20
_PATIENCE_SECONDS = 240


class Server:
    """A server of the official SDK that can be stopped and started again on the same port."""

    def __init__(self, number: int) -> None:
        self.name, self.port = f"server-{number:02}", free_port()
        self._sdk, self._mode = _KINDS[number % len(_KINDS)]
        self.start()

    def start(self) -> None:
        with socket.create_server(("127.0.0.1", self.port)) as listener:
            command = [python_of(self._sdk), PINS / "server.py", str(listener.fileno()), self._mode]
            self.process = subprocess.Popen(command, pass_fds=[listener.fileno()], stderr=subprocess.DEVNULL)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


class Answering(ThreadingHTTPServer):
    """Answers every POST with one status, and keeps the bodies with the times at which they came."""

    def __init__(self, port: int, status: int) -> None:
        self.posts: list[tuple[float, bytes]] = []
        posts = self.posts

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                posts.append((time.monotonic(), self.rfile.read(int(self.headers["Content-Length"]))))
                self.send_response(status)
                self.end_headers()

            def log_message(self, *_: object) -> None:
                pass

        super().__init__(("127.0.0.1", port), Handler)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def about(self, server: Server, since: float) -> list[float]:
        """Return the times of the messages that have named the server since that moment."""
        return [at for at, body in self.posts if at > since and server.name.encode() in body]


def _suffer(server: Server, fault: str, receiver: Answering) -> float:
    """Cause an outage and mend it, and return the seconds until the message about its start."""
    began = time.monotonic()
    with ExitStack() as mend:
        if fault == "hangs":
            server.process.send_signal(signal.SIGSTOP)
            mend.callback(server.process.send_signal, signal.SIGCONT)
        else:
            server.kill()
            mend.callback(server.start)
        if fault == "answers errors":
            mend.callback(Answering(server.port, 503).close)
        told = until(lambda: receiver.about(server, began), _PATIENCE_SECONDS)[0]
    until(lambda: receiver.about(server, told), _PATIENCE_SECONDS)
    return told - began


def _restart(server: Server, receiver: Answering) -> int:
    """Keep the server away for 20 seconds, and return the number of messages that this caused."""
    began = time.monotonic()
    server.kill()
    time.sleep(_RESTART_SECONDS)
    server.start()
    time.sleep(2 * _INTERVAL_SECONDS)
    return len(receiver.about(server, began))


def _watch(home: Path, servers: list[Server], receiver: Answering) -> "subprocess.Popen[bytes]":
    config = {one.name: {"type": "http", "url": f"http://127.0.0.1:{one.port}/mcp"} for one in servers}
    (home / ".mcp.json").write_text(json.dumps({"mcpServers": config}))
    notify = f"json://127.0.0.1:{receiver.server_port}"
    settings = {"MUSTER_HOME": str(home), "MUSTER_ALLOW_NETWORKS": "127.0.0.0/8"}
    command = [sys.executable, "-P", "-m", "muster", "watch", ".mcp.json", "--notify", notify]
    return subprocess.Popen(command, cwd=home, env=os.environ | settings)


def main() -> None:
    given = arguments(__doc__, servers=10, seed=1)
    results = defaultdict[str, list[float]](list)

    def run_faults(server: Server) -> None:
        dice = random.Random(f"{given.seed} {server.name}")
        for fault in dice.sample([*_OUTAGES, "restarts"], 4):
            time.sleep(dice.uniform(0, _INTERVAL_SECONDS))
            found = _restart(server, receiver) if fault == "restarts" else _suffer(server, fault, receiver)
            results[fault].append(found)

    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.callback((receiver := Answering(0, 200)).close)
        servers = [Server(number) for number in range(given.servers)]
        for server in servers:
            stack.callback(server.kill)
        muster = stack.enter_context(_watch(home, servers, receiver))
        stack.callback(muster.send_signal, signal.SIGINT)
        time.sleep(3 * _INTERVAL_SECONDS)
        require(muster.poll() is None and not receiver.posts, "Muster did not start quietly")
        with ThreadPoolExecutor(len(servers)) as threads:
            list(threads.map(run_faults, servers[_HEALTHY:]))

    for fault in _OUTAGES:
        seconds = results[fault]
        print(f"Seconds to the message when a server {fault}, {len(seconds)} times: {spread_of(seconds, 0)}")
    print(f"Messages after {len(results['restarts'])} restarts: {sum(results['restarts']):.0f}")
    print(f"Messages about healthy servers: {sum(len(receiver.about(one, 0)) for one in servers[:_HEALTHY])}")


if __name__ == "__main__":
    main()
