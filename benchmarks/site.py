"""Times each page and API route of the status site over HTTP.

    python -m benchmarks.site HOME [--endpoints 30000] [--days 30] [--watched 10]

An empty HOME is filled first, and kept for the next run. The exit code is 1 if a budget is missed.
The export's files are timed only if HOME has an export, which `muster export --day DAY` writes.
"""

import random
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import NamedTuple
from urllib.parse import quote, urlencode

import httpx
import numpy as np
import psutil

from analytics.build.analyze import analyze
from analytics.site.directory import STATES
from analytics.site.visit import path_to
from analytics.site.wording import rfc3339
from benchmarks.history import made_up_store, store_arguments
from muster_core.rechecks import results
from muster_core.rechecks.records import Recheck, RegionCheck, new_id

BUDGET_MS = 100
_QUIET_SECONDS = 6
_DAYS = "SELECT day FROM analysed_days"
_UNLISTED = "https://unlisted.test/mcp"
"""No dispatcher runs, so a request to check this URL is only filed."""


class Post(NamedTuple):
    path: str
    json: dict | None = None
    form: dict | None = None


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
    """Time one request, which is either a path to get or a `Post`."""
    started = time.perf_counter()
    if isinstance(request, Post):
        reply = client.post(request.path, json=request.json, data=request.form)
    else:
        reply = client.get(request)
    spent = time.perf_counter() - started
    if reply.is_error or (reply.url.path == "/mcp" and reply.json()["result"].get("isError")):
        sys.exit(f"{request} failed: {reply.status_code} {reply.text[:200]}")
    return 1000 * spent


def cpu_seconds():
    """Return the CPU seconds used so far by the site and the store, which are descendants of this process."""
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))


def rpc(method, **params):
    return Post("/mcp", {"jsonrpc": "2.0", "id": 1, "method": method, "params": params})


def call(tool, **arguments):
    return rpc("tools/call", name=tool, arguments=arguments)


def page_of(section, row):
    return f"/{section}/{rfc3339(row['start'])}?" + urlencode({k: v for k, v in row.items() if k != "start"})


def column(store, query):
    return [value for (value,) in store.stream(f"{query} ORDER BY 1")]


def server_requests(store, pick):
    """Return the requests about single servers. A kind is empty if the store has nothing to show for it."""
    urls, days = column(store, "SELECT DISTINCT url FROM listings"), column(store, _DAYS)
    watched = column(store, "SELECT url FROM endpoint_intervals")
    changes = store.rows("SELECT url, max(round) AS round FROM tool_changes GROUP BY url ORDER BY url")

    def page(section, among=urls):
        return path_to(section, pick.choice(among))

    def change():
        row = pick.choice(changes)
        return f"{path_to('status', row['url'])}?change={rfc3339(row['round'])}"

    return {
        "status page": lambda: page("status"),
        "status, tool diffs": changes and (lambda: path_to("status", pick.choice(changes)["url"])),
        "one tool change": changes and change,
        "a day's checks": lambda: f"{page('status')}?day={pick.choice(days)}",
        "watched, status": watched and (lambda: page("status", watched)),
        "watched, a day": watched and (lambda: f"{page('status', watched)}?day={pick.choice(days)}"),
        "watched, feed": watched and (lambda: page("feed", watched)),
        "badge": lambda: page("badge"),
        "feed": lambda: page("feed"),
        "watch, 100 ids": lambda: "/api/v1/watch?ids=" + ",".join(pick.sample(urls, min(100, len(urls)))),
        "MCP, status": lambda: call("server_status", id=pick.choice(urls)),
    }


def list_requests(store, pick):
    """Return the requests that search the servers, count them or list them."""
    urls, days = column(store, "SELECT DISTINCT url FROM listings"), column(store, _DAYS)
    names = column(store, "SELECT listing FROM registry_entries")
    values = store.rows("SELECT dimension, value FROM census WHERE day = (SELECT max(day) FROM census)")
    incidents = store.rows("SELECT started_at AS start, provider, platform, reason FROM incidents")
    discounts = store.rows("SELECT round AS start, region FROM rounds WHERE discounted")

    def versions():
        return f"/v0.1/servers/{quote(pick.choice(names), safe='')}/versions"

    return {
        "home": lambda: "/",
        "board": lambda: "/board",
        "overview": lambda: "/overview",
        "the site's feed": lambda: "/feed",
        "search": lambda: f"/search?q={pick.choice(urls)[12:17]}",
        "search, common word": lambda: "/search?q=records",
        "search, filtered": lambda: f"/search?q=mcp&state={pick.choice([*STATES])}&page=9",
        "search, working": lambda: "/search?works=1&no_login=1&app=claude&sort=name",
        "search, a band": lambda: f"/search?band={pick.choice(['99.9', '95-99.9', 'under-95', 'none'])}",
        "API, search": lambda: f"/api/v1/search?q={pick.choice(urls)[12:17]}",
        "MCP, search": lambda: call("search_servers", query=pick.choice(urls)[12:17]),
        "census": lambda: "/census",
        "census dimension": lambda: f"/census/{pick.choice(values)['dimension']}",
        "census value": lambda: "/search?" + urlencode(pick.choice(values)),
        "API, bands": lambda: "/api/v1/bands",
        "API, census": lambda: "/api/v1/census",
        "API, a past census": lambda: f"/api/v1/census?day={pick.choice(days)}",
        "MCP, census": lambda: call("census"),
        "incidents": lambda: "/incidents",
        "incident": incidents and (lambda: page_of("incidents", pick.choice(incidents))),
        "discounts": lambda: "/discounts",
        "discounted round": discounts and (lambda: page_of("discounts", pick.choice(discounts))),
        "subregistry": lambda: (
            "/v0.1/servers?" + urlencode({"limit": 100, "cursor": pick.choice(["", *names])})
        ),
        "subregistry, search": lambda: f"/v0.1/servers?search={pick.choice(urls)[12:17]}",
        "subregistry, versions": names and versions,
        "subregistry, one": names and (lambda: f"{versions()}/latest"),
        "working servers": lambda: "/working/v0.1/servers?limit=100&updated_since=2026-01-01T00:00:00Z",
    }


def check_requests(store):
    """Return the requests of a visitor who checks and submits a URL. The result is made up here."""
    now, checks = datetime.now(UTC), [RegionCheck(region="us-east", outcome="up")]
    done = Recheck(id=new_id(now), asked_at=now, state="done", url=_UNLISTED, checks=checks)
    results.save(store, [done])
    return {
        "check, the form": lambda: "/check",
        "check, asking": lambda: Post("/check", form={"url": _UNLISTED}),
        "API, asking": lambda: Post("/api/v1/checks", {"url": _UNLISTED}),
        "check, the result": lambda: f"/check/{done.id}",
        "API, the result": lambda: f"/api/v1/checks/{done.id}",
        "check, submitting": lambda: Post(f"/check/{done.id}/submit", form={"name": ""}),
        "check, reopened": lambda: f"/check/{done.id}/submit",
        "API, submitting": lambda: Post("/api/v1/submissions", {"check": done.id}),
    }


def other_requests(home):
    exported = (home / "export" / "days").is_dir()
    return {
        "data": lambda: "/data/",
        "data, a file": exported and (lambda: "/data/index.json"),
        "methodology": lambda: "/methodology",
        "API, description": lambda: "/api/v1/openapi.json",
        "MCP, tools": lambda: rpc("tools/list"),
        "style sheet": lambda: "/static/site.css",
        "robots.txt": lambda: "/robots.txt",
        "health": lambda: "/healthz",
    }


def time_start(client, site, request):
    """Time the first request, and then a server's page while the site prepares the rest in the background."""
    print(f"The first request, which loads every endpoint: {milliseconds(client, '/'):,.0f} ms")
    began = busy_at = time.monotonic()
    times, while_busy = [], 1
    while time.monotonic() < busy_at + _QUIET_SECONDS:
        times.append(milliseconds(client, request()))
        if site.cpu_percent(interval=0.2) > 20:
            busy_at, while_busy = time.monotonic(), len(times)
    median, p95 = np.percentile(times[:while_busy], [50, 95])
    print(
        f"In the next {busy_at - began:.0f} s, while the site prepared its search, "
        f"a server's page took {median:.0f} ms, or {p95:.0f} ms at p95"
    )


def time_site(home, kinds, requests):
    """Time each kind of request, and return whether all of them are within the budget.

    The first request of a kind is shown separately, because it also fills the site's caches.
    """
    held = True
    with served(home) as (client, site):
        time_start(client, site, kinds["status page"])
        print(f"{'ms':22}{'first':>8}{'median':>8}{'p95':>8}{'CPU':>8}")
        for kind, request in kinds.items():
            first, began = milliseconds(client, request()), cpu_seconds()
            median, p95 = np.percentile([milliseconds(client, request()) for _ in range(requests)], [50, 95])
            cpu = 1000 * (cpu_seconds() - began) / requests
            held &= p95 < BUDGET_MS
            print(f"{kind:22}{first:8.0f}{median:8.0f}{p95:8.0f}{cpu:8.0f}", flush=True)
        print(f"The site's memory: {site.memory_info().rss / 1e6:.0f} MB")
    return held


def main():
    parser = store_arguments(__doc__, watched=10)
    parser.add_argument("--requests", type=int, default=20, help="of each kind, one at a time")
    arguments = parser.parse_args()
    with made_up_store(arguments) as store:
        analyze(store)
        pick = random.Random(0)
        kinds = server_requests(store, pick) | list_requests(store, pick)
        kinds |= check_requests(store) | other_requests(arguments.home)
        kinds = {kind: request for kind, request in kinds.items() if request}
        return int(not time_site(arguments.home, kinds, arguments.requests))


if __name__ == "__main__":
    sys.exit(main())
