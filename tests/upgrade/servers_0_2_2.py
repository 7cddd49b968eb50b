"""The servers that the home of release 0.2.2 measured. Their port is part of their URLs, so it is fixed."""

import json
from contextlib import contextmanager

from muster.lab.listener import Lab
from muster.lab.resolver import resolver
from muster.lab.servers import JSON_LABEL, Reply, reply_to

PORT = 28418
HEADER_KEY = "Vq3Zt8LmW1xR6cYb0NdK"
SHOWN_KEY = "Hs7Pj2XeU9aF4gTo5BiC"
URL_KEY = "m4Kc81RzQw6Ye2Lv"
KEYS = (HEADER_KEY, SHOWN_KEY, URL_KEY)
TOOL_ERROR = "The table payroll_2026 is locked"

URLS = {
    "plain": f"http://plain.test:{PORT}/modern/mcp",
    "flaky": f"http://flaky.test:{PORT}/session/mcp",
    "dead": f"http://dead.test:{PORT}/failing/mcp",
    "login": f"http://login.test:{PORT}/modern/mcp",
    "shown": f"http://shown.test:{PORT}/modern/mcp",
    "keyed": f"http://keyed.test:{PORT}/modern/mcp?api_key={URL_KEY}",
    "oauth": f"http://oauth.test:{PORT}/login/mcp?auth=required&country_code=us",
    "leaver": f"http://leaver.test:{PORT}/modern/mcp",
    "inside": f"http://inside.test:{PORT}/modern/mcp",
}
CONFIGURED = f"http://configured.test:{PORT}/modern/mcp"
SUBMITTED = f"http://127.0.0.1:{PORT}/modern/submitted"
WEBHOOK = f"http://127.0.0.1:{PORT}/hook"

# The columns after the URL are headers, health_tool and public.
_CELLS = {
    "login": f"X-Key: {HEADER_KEY},list_notes,",
    "shown": f"X-Key: {SHOWN_KEY},count_files,yes",
    "keyed": ",,",
    "inside": ",,",
}
TABLE = "name,url,headers,health_tool,public\n" + "".join(
    f"{name},{url},{_CELLS.get(name, ',,yes')}\n" for name, url in URLS.items()
)
CONFIG = json.dumps({"mcpServers": {"configured": {"type": "http", "url": CONFIGURED}}})


class Servers:
    def __init__(self):
        self.events = []
        self.flaky_is_down = False
        self.wording = "Finds"

    @contextmanager
    def running(self):
        """Serve them, and yield the settings that lead to them."""
        with Lab(self._answer, port=PORT).listening(), resolver() as dns:
            yield {
                "dns_servers": dns,
                "allow_networks": "127.0.0.1/32",
                "host_rate": 20,
                "webhook_url": WEBHOOK,
                "watch": "*",
                "site_port": 0,
            }

    def _answer(self, request):
        if request.target == "/hook":
            self.events.append(json.loads(request.body))
            return Reply(200)
        if request.target == "/robots.txt":
            return Reply(404)
        if request.host in ("login.test", "shown.test"):
            return _behind_a_key(request)
        if request.host == "keyed.test" and URL_KEY not in request.target:
            return reply_to("login", request.method, request.body)
        if request.host == "dead.test":
            return Reply(503, b"Moved to https%3A%2F%2Fleaver%2Etest%2Fmcp")
        if request.host == "flaky.test" and self.flaky_is_down:
            return Reply(503, b"Restarting")
        if request.host == "plain.test":
            reply = reply_to("modern", request.method, request.body)
            mention = f"{self.wording} notes, as leaver.test does, in".encode()
            return reply._replace(body=reply.body.replace(b"List notes in", mention))
        return None


def _behind_a_key(request):
    """Both servers take their key, and the health tool of `shown` then fails with a telling error."""
    if request.headers.get("x-key") not in KEYS:
        return reply_to("login", request.method, request.body)
    message = json.loads(request.body or "{}")
    if message.get("method") != "tools/call":
        return None
    fails = request.host == "shown.test"
    text = f"{TOOL_ERROR} for the key {SHOWN_KEY[:6]}..." if fails else "Done"
    result = {"resultType": "complete", "isError": fails, "content": [{"type": "text", "text": text}]}
    return Reply(
        200, json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}).encode(), JSON_LABEL
    )
