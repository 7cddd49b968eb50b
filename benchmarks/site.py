"""Times each page and API route of the status site over HTTP.

    python -m benchmarks.site HOME [--endpoints 30000] [--days 30]

An empty HOME is filled first, and kept for the next run. The exit code is 1 if a budget is missed.
"""

import random
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import quote, urlencode

import httpx
import numpy as np
import psutil

from analytics.build.analyze import analyze
from analytics.site.directory import STATES
from analytics.site.visit import path_to
from analytics.site.wording import rfc3339
from benchmarks.history import made_up_store, store_arguments

BUDGET_MS = 100


@contextmanager
def served(home):
    command = [sys.executable, "-m", "muster", "serve", "--site-port", "0", "--home", home]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as site:
        try:
            address = site.stdout.readline().split()[-1]
            with httpx.Client(base_url=address, trust_env=False, timeout=120) as client:
                yield client, psutil.Process(site.pid)
        finally:
            site.terminate()


def milliseconds(client, request):
    """Time one request, which is either a path to get or a message for the site's MCP endpoint."""
    started = time.perf_counter()
    reply = client.get(request) if isinstance(request, str) else client.post("/mcp", json=request)
    spent = time.perf_counter() - started
    if reply.status_code != 200 or (isinstance(request, dict) and reply.json()["result"].get("isError")):
        sys.exit(f"{request} failed: {reply.status_code} {reply.text[:200]}")
    return 1000 * spent


def cpu_seconds():
    """Return the CPU seconds used so far by the site and the store, which are descendants of this process."""
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))


def call(tool, **arguments):
    return {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": tool, "arguments": arguments},
    }


def page_of(section, row):
    return f"/{section}/{rfc3339(row['start'])}?" + urlencode({k: v for k, v in row.items() if k != "start"})


def kinds_of_request(store):
    pick = random.Random(0)
    urls = [url for (url,) in store.stream("SELECT DISTINCT url FROM listings ORDER BY url")]
    names = [name for (name,) in store.stream("SELECT DISTINCT listing FROM listings ORDER BY listing")]
    values = store.rows("SELECT dimension, value FROM census WHERE day = (SELECT max(day) FROM census)")
    incidents = store.rows("SELECT started_at AS start, provider, platform, reason FROM incidents")
    discounts = store.rows("SELECT round AS start, region FROM rounds WHERE discounted")
    changing = [url for (url,) in store.stream("SELECT DISTINCT url FROM tool_changes ORDER BY url")] or urls
    days = [day for (day,) in store.stream("SELECT day FROM analysed_days ORDER BY day")]
    kinds = {
        "status page": lambda: path_to("status", pick.choice(urls)),
        "status, tool diffs": lambda: path_to("status", pick.choice(changing)),
        "a day's checks": lambda: f"{path_to('status', pick.choice(urls))}?day={pick.choice(days)}",
        "watch, 100 ids": lambda: "/api/v1/watch?ids=" + ",".join(pick.sample(urls, min(100, len(urls)))),
        "overview": lambda: "/",
        "badge": lambda: path_to("badge", pick.choice(urls)),
        "search": lambda: f"/search?q={pick.choice(urls)[12:17]}",
        "feed": lambda: path_to("feed", pick.choice(urls)),
        "the site's feed": lambda: "/feed",
        "search, filtered": lambda: f"/search?q=mcp&state={pick.choice([*STATES])}&page=9",
        "search, a band": lambda: f"/search?band={pick.choice(['99.9', '95-99.9', 'under-95', 'none'])}",
        "census": lambda: "/census",
        "census dimension": lambda: f"/census/{pick.choice(values)['dimension']}",
        "API, bands": lambda: "/api/v1/bands",
        "API, census": lambda: "/api/v1/census",
        "census value": lambda: "/search?" + urlencode(pick.choice(values)),
        "incidents": lambda: "/incidents",
        "incident": lambda: page_of("incidents", pick.choice(incidents)),
        "discounts": lambda: "/discounts",
        "discounted round": lambda: page_of("discounts", pick.choice(discounts)),
        "data": lambda: "/data/",
        "methodology": lambda: "/methodology",
        "subregistry": lambda: "/v0.1/servers?" + urlencode({"limit": 100, "cursor": pick.choice(names)}),
        "subregistry, one": lambda: f"/v0.1/servers/{quote(pick.choice(names), safe='')}/versions/latest",
        "MCP, status": lambda: call("server_status", id=pick.choice(urls)),
        "MCP, search": lambda: call("search_servers", query=pick.choice(urls)[12:17]),
        "MCP, census": lambda: call("census"),
        "health": lambda: "/healthz",
        "working servers": lambda: "/working/v0.1/servers?limit=100&updated_since=2026-01-01T00:00:00Z",
    }
    # A small store may have had neither.
    absent = {"incident": not incidents, "discounted round": not discounts}
    return {kind: request for kind, request in kinds.items() if not absent.get(kind)}


def time_site(home, kinds, requests):
    """Time each kind of request, and return whether all of them are within the budget.

    The first request of a kind is shown separately, because it also fills the site's caches.
    """
    held = True
    with served(home) as (client, site):
        print(f"The first request, which loads every endpoint: {milliseconds(client, '/'):,.0f} ms")
        began = time.monotonic()
        while site.cpu_percent(interval=6) > 10:
            pass
        print(f"The search index was built in the background within {time.monotonic() - began - 6:.0f} s")
        print(f"{'ms':20}{'first':>8}{'median':>8}{'p95':>8}{'CPU':>8}")
        for kind, request in kinds.items():
            first, began = milliseconds(client, request()), cpu_seconds()
            median, p95 = np.percentile([milliseconds(client, request()) for _ in range(requests)], [50, 95])
            cpu = 1000 * (cpu_seconds() - began) / requests
            held &= p95 < BUDGET_MS
            print(f"{kind:20}{first:8.0f}{median:8.0f}{p95:8.0f}{cpu:8.0f}", flush=True)
        print(f"The site's memory: {site.memory_info().rss / 1e6:.0f} MB")
    return held


def main():
    parser = store_arguments(__doc__)
    parser.add_argument("--requests", type=int, default=60, help="of each kind, one at a time")
    arguments = parser.parse_args()
    with made_up_store(arguments) as store:
        analyze(store)
        return int(not time_site(arguments.home, kinds_of_request(store), arguments.requests))


if __name__ == "__main__":
    sys.exit(main())
