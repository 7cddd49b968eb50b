"""The servers that the released home measured. Their port is part of its URLs, so it is fixed."""

import json
from contextlib import contextmanager

from muster.lab.listener import Lab
from muster.lab.resolver import resolver
from muster.lab.servers import Reply, reply_to

PORT = 28417
PATH_TOKEN = "ZjQ3YzBmOWEtNzFkMi00YjhlOjkxYWM1"
MATRIX_TOKEN = "opensesame"
QUERY_TOKEN = "q7Hd02LmZx91KpTa"
LEAVER_TOKEN = "5f0c2a1e-77aa-4bcd-9e1f-0123456789ab"
REMOVED_TOKEN = "c41f09be77a2d6e5803b19fa6c2d4e70"
REGISTRY_TOKEN = "Rk8sW2nVb5TqY7xLp3Jd"
HOST_TOKEN = "x4k9q2m7v1c8z5b3n6w0r2t7y4u1j8hd"
TOKENS = (PATH_TOKEN, MATRIX_TOKEN, QUERY_TOKEN, LEAVER_TOKEN, REMOVED_TOKEN, REGISTRY_TOKEN, HOST_TOKEN)

URLS = {
    "plain": f"http://plain.test:{PORT}/modern/mcp",
    "dead": f"http://dead.test:{PORT}/failing/mcp",
    "query": f"http://query.test:{PORT}/session/mcp?token={QUERY_TOKEN}",
    "path": f"http://path.test:{PORT}/modern/s/{PATH_TOKEN}/mcp",
    "matrix": f"http://matrix.test:{PORT}/failing/mcp;token={MATRIX_TOKEN}?key={QUERY_TOKEN}",
    "host": f"http://{HOST_TOKEN}.host.test:{PORT}/modern/mcp",
    "leaver": f"http://leaver.test:{PORT}/modern/{LEAVER_TOKEN}/mcp",
    "domain": f"http://mcp.gone.test:{PORT}/modern/mcp",
    "robots": f"http://robots.test:{PORT}/modern/mcp",
}
REGISTRY = f"http://127.0.0.1:{PORT}/registry/{REGISTRY_TOKEN}/v0.1/servers"
REGISTERED = {
    "test.kept/mcp": f"http://kept.test:{PORT}/dual/mcp",
    "test.removed/mcp": f"http://removed.test:{PORT}/modern/{REMOVED_TOKEN}",
}
WEBHOOK = f"http://127.0.0.1:{PORT}/hook"
_JSON = "Content-Type: application/json\r\n"


class Servers:
    def __init__(self):
        self.events = []
        self.visited = set()
        self.wording = "Lists"

    @contextmanager
    def running(self):
        """Yields the settings that lead to them."""
        with Lab(self._answer, port=PORT).listening(), resolver() as dns:
            yield {"dns_servers": dns, "allow_networks": "127.0.0.1/32", "host_rate": 20}

    def _answer(self, request):
        if request.target == "/hook":
            self.events.append(json.loads(request.body))
            return Reply(200)
        if request.target.startswith(f"/registry/{REGISTRY_TOKEN}/"):
            rows = [{"server": {"name": name, "remotes": [{"url": url}]}} for name, url in REGISTERED.items()]
            return Reply(200, json.dumps({"servers": rows}).encode(), _JSON)
        if request.target == "/robots.txt":
            return Reply(200, b"User-agent: MusterProbe\nDisallow: /" * (request.host == "robots.test"))
        self.visited.add(f"http://{request.host}:{PORT}{request.target}")
        if request.host == "matrix.test":
            return Reply(503, f"No upstream for {request.target}".encode())
        if request.host == "path.test":
            reply = reply_to("modern", request.method, request.body)
            echo = f"{self.wording} notes for {request.target} in".encode()
            return reply._replace(body=reply.body.replace(b"List notes in", echo))
        return None
