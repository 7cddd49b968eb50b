"""Follows a test server's outage through a fleet, Prometheus and Alertmanager to the server's team."""

import json
import re
import subprocess
from contextlib import contextmanager

import yaml

from muster.lab.servers import Reply
from muster.local.keeper import end_with_parent
from muster.terminal.adding import add_sources, read_sources
from tests.analytics.events.conftest import receiver
from tests.deploy.deployment import CHECKOUT, DEPLOY, answers, get
from tests.ports import reserved_port
from tests.rig import Rig, until

__all__ = ["receiver"]

SHIPPED = DEPLOY / "centre/alertmanager/alertmanager.yml"
(EXAMPLE,) = re.findall(
    r"```yaml\n(.*?)```", (CHECKOUT / "docs/reference/watching.md").read_text(), re.DOTALL
)
TEAMS = {"search": "search", "moving": "search", "ads": "ads"} | {f"well-{n}": "ads" for n in range(5)}


def amtool(*arguments):
    done = subprocess.run(["amtool", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


@contextmanager
def running(program, folder, config, *flags):
    port, path = reserved_port(), folder / f"{program}.yml"
    path.write_text(yaml.safe_dump(config))
    command = [program, f"--config.file={path}", f"--web.listen-address=127.0.0.1:{port}", *flags]
    with subprocess.Popen(command, preexec_fn=end_with_parent) as process:
        try:
            until(lambda: answers(port, "/-/ready"))
            yield port
        finally:
            process.kill()


def alertmanager(folder, url):
    """Return the manual's routes without their waits, and with every receiver posting to `url`."""
    config = yaml.safe_load(EXAMPLE)
    config["route"] |= {"group_wait": "0s", "group_interval": "1s"}
    config["receivers"] = [
        {"name": each["name"], "webhook_configs": [{"url": url}]} for each in config["receivers"]
    ]
    flags = [f"--storage.path={folder / 'silences'}", "--cluster.listen-address="]
    return running("prometheus-alertmanager", folder, config, *flags)


def prometheus(folder, ports):
    """The centre's own configuration, for the services in `ports` alone."""
    text = (DEPLOY / "centre/prometheus/prometheus.yml").read_text().replace("15s", "500ms")
    config = yaml.safe_load(re.sub(r"(\w+):9\d+", lambda at: f"127.0.0.1:{ports.get(at[1])}", text))
    config["scrape_configs"] = [job for job in config["scrape_configs"] if job["job_name"] in ports]
    config["rule_files"] = [str(DEPLOY / "centre/prometheus" / name) for name in config["rule_files"]]
    flags = [f"--storage.tsdb.path={folder / 'series'}", "--rules.alert.resend-delay=1s"]
    return running("prometheus", folder, config, *flags)


def test_the_shipped_and_the_documented_routes_are_valid(tmp_path):
    (example := tmp_path / "example.yml").write_text(EXAMPLE)
    amtool("check-config", SHIPPED, example)
    assert [
        amtool("config", "routes", "test", f"--config.file={path}", "team=search", "severity=ticket")
        for path in (SHIPPED, example)
    ] == ["operators", "search"]


def test_an_outage_reaches_its_team_unless_it_is_silenced_or_discounted(tmp_path, receiver):
    def told():
        return {
            (post["receiver"], alert["labels"]["alertname"], alert["labels"].get("listing"))
            for post in receiver.posts
            for alert in post["alerts"]
        }

    def ask(query, **when):
        return get(series, "/api/v1/query", query=query, **when).raise_for_status().json()["data"]["result"]

    def listings(query, **when):
        return {row["metric"]["listing"] for row in ask(query, **when)}

    def last_scrape():
        """Return the time of a scrape that succeeded. After one that timed out, every series is absent."""
        return until(lambda: ask("timestamp(up) and up == 1"))[0]["value"][1]

    with (
        Rig(tmp_path / "home", round_seconds=3, check_timeout=3, concurrency=4) as rig,
        alertmanager(tmp_path, receiver.url) as alerts,
        prometheus(tmp_path, {"analytics": (metrics := reserved_port()), "alertmanager": alerts}) as series,
    ):
        rows = [f"{name},{rig.url(f'{name}.test')},team={team}" for name, team in TEAMS.items()]
        (path := tmp_path / "servers.csv").write_text("\n".join(["name,url,labels", *rows]))
        add_sources(rig.store, read_sources(rig.settings, [str(path)]))
        there = f"--alertmanager.url=http://127.0.0.1:{alerts}"
        silence = amtool("silence", "add", there, "listing=moving", "--author=me", "--comment=Moving")

        rig.intercept = lambda _: Reply(200, b"<h1>Accept the terms</h1>", "Content-Type: text/html\r\n")
        rig.start("analytics", watch="servers.csv", metrics_port=metrics)
        rig.workers("a")
        rig.start("dispatcher")
        blind = {("operators", "RoundDiscounted", None), ("operators", "NothingMeasured", None)}
        blind |= {("search-pager", "ServerUnreachable", "search")}
        blind |= {("ads", "ServerUnreachable", name) for name, team in TEAMS.items() if team == "ads"}
        until(lambda: ask("muster_discounted_rounds >= 2") and told() >= blind, every=0.2)
        at = last_scrape()
        assert listings("muster_endpoint_stale", time=at) == TEAMS.keys()
        assert not ask("muster_endpoint_up", time=at)

        rig.intercept = lambda _: None
        until(lambda: listings("muster_endpoint_up == 1") == TEAMS.keys(), every=0.2)
        assert told() == blind

        down = {"search", "moving", "ads"}
        rig.intercept = lambda request: Reply(502) if request.host.removesuffix(".test") in down else None
        expected = told() | {("search-pager", "ServerDown", "search"), ("ads", "ServerDown", "ads")}
        until(lambda: told() >= expected and "moving" in amtool("alert", "query", there, "-s", "-o", "json"))
        at = last_scrape()
        assert listings("muster_endpoint_up == 0", time=at) == down

        panels = json.loads((DEPLOY / "centre/grafana/dashboards/watched.json").read_text())["panels"]
        answered = {
            panel["title"]: [ask(re.sub(r"\$\w+", ".*", one["expr"]), time=at) for one in panel["targets"]]
            for panel in panels
        }
        assert [rows[0]["value"][1] for rows in answered["Watched listings"]] == ["5", "3", "3", "0"]
        # These servers speak plain HTTP and keep their tools.
        assert {title for title, found in answered.items() if not all(found)} == {
            "Certificates",
            "Changes of tools",
        }
        assert all(name in get(metrics, "/metrics").text for name in re.findall(r"muster_\w+", str(panels)))

        assert told() == expected
        amtool("silence", "expire", there, silence)
        until(lambda: told() == expected | {("search-pager", "ServerDown", "moving")})
