"""Tests a whole deployment, over TLS and with join tokens. The tests share it and leave it running."""

import json
import re
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
import redis
import yaml
from prometheus_client.parser import text_string_to_metric_families

from muster.lab.listener import Lab
from muster.lab.resolver import resolver
from muster_core.broker.client import Broker
from muster_core.broker.queues import queue_of, queues_of
from muster_core.errors import MusterError, StoreRefused
from muster_core.joining.token import JoinToken
from muster_core.records.jobs import JOB_FORMAT, Batch
from muster_core.store.client import Store
from muster_core.store.tables import INTERNAL_TABLES, SECRET_TABLES
from tests.deploy.deployment import CHECKOUT, DEPLOY, Deployment, answers, get
from tests.rig import until

pytestmark = pytest.mark.timeout(600)

SECRET = "s3cr3t-t0k3n"
REGIONS = ("eu-west", "us-east")
ROLES = ("dispatcher", "gateway", "analytics", "site", *REGIONS)
PACE = {"round_seconds": 4, "check_timeout": 3, "host_rate": 50}
YESTERDAY = f"{datetime.now(UTC) - timedelta(days=1):%F}"


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with Lab().listening() as lab, resolver() as dns, Deployment(tmp_path_factory.mktemp("fleet")) as fleet:
        fleet.start_stores()
        kinds = ("modern", "session", "login", "gone", f"modern?api_key={SECRET}", "stateless")
        urls = [f"http://host-{n}.test:{lab.port}/{kind}" for n, kind in enumerate(kinds)]
        rows = "".join(f"{url},{'' if SECRET in url else 'yes'}\n" for url in urls)
        succeed(fleet.run("targets", "add", "-", stdin=f"url,public\n{rows}"))
        at = f"{YESTERDAY}T00:00:00Z"
        check = {
            "url": urls[0],
            "round": at,
            "region": "old",
            "attempt": 1,
            "checked_at": at,
            "outcome": "up",
        }
        succeed(fleet.run("import", "-", stdin=json.dumps(check | {"reason": ""})))
        succeed(fleet.run("rounds", "discount", at, "--reason", "A trial"))

        fleet.probing = {"allow_networks": "127.0.0.1/32", "dns_servers": dns}
        fleet.lab_url = urls[0]
        fleet.start("site", site_port=fleet.ports["pages"])
        start_roles(fleet)
        fleet.start_prometheus()
        with store_of(fleet, "site", "MUSTER_CLICKHOUSE_READ_URL") as reader:
            until(lambda: reader.value("SELECT count() FROM outages"), 180, every=1)
        until(lambda: answers(fleet.ports["prometheus"], "/-/ready"))
        yield fleet


def start_gateway(fleet):
    # The workers get the allowed networks from the gateway.
    fleet.start("gateway", allow_networks=fleet.probing["allow_networks"], **PACE)
    fleet.await_ready("gateway")


def start_roles(fleet):
    fleet.start("analytics", **PACE)
    start_gateway(fleet)
    for region in REGIONS:
        if region not in fleet.tokens:
            fleet.add_region(region)
        fleet.start(region, concurrency=2, dns_servers=fleet.probing["dns_servers"])
    fleet.await_ready(*REGIONS)
    fleet.start("dispatcher", **PACE)
    fleet.await_ready(*ROLES)


def await_more_checks(fleet):
    fleet.await_ready(*ROLES)
    with store_of(fleet, "dispatcher") as owner:
        before = dict(owner.stream(checks := "SELECT region, count() FROM checks GROUP BY region"))
        until(lambda: all(dict(owner.stream(checks))[name] > before[name] for name in REGIONS), every=0.5)


def succeed(done):
    assert done.returncode == 0, done.stderr
    return done.stdout


def store_of(fleet, role, variable="MUSTER_CLICKHOUSE_URL"):
    return Store(fleet.environment(role)[variable])


def broker_of(fleet, role):
    return Broker(fleet.environment(role)["MUSTER_REDIS_URL"])


def targets_of(dashboard):
    panels = json.loads((DEPLOY / f"centre/grafana/dashboards/{dashboard}.json").read_text())["panels"]
    return [target for panel in panels for target in panel["targets"]]


def test_every_query_of_the_fleet_dashboard_returns_data(fleet):
    assert get(fleet.ports["pages"], "/").is_success
    waiting = {target["expr"].replace("$__rate_interval", "1m") for target in targets_of("fleet")}

    def all_answered():
        waiting.difference_update(
            [query for query in waiting if any(row["value"][1] != "NaN" for row in fleet.promql(query))]
        )
        print("Without data:", waiting)
        return not waiting

    until(all_answered, every=1)


def test_every_query_of_the_census_dashboard_returns_data(fleet):
    with store_of(fleet, "site", "MUSTER_CLICKHOUSE_READ_URL") as reader:
        for target in targets_of("census"):
            query = target["rawSql"].replace("$__fromTime", "now() - INTERVAL 90 DAY")
            assert reader.rows(query.replace("$__toTime", "now()")), query


def test_the_docs_and_the_alerts_name_the_metrics_that_are_served(fleet):
    get(fleet.ports["pages"], "/")
    pages = [get(fleet.ports[role], "/metrics").text for role in ROLES]
    served = {
        family.name + ("_total" if family.type == "counter" else "")
        for page in pages
        for family in text_string_to_metric_families(page)
        if family.name.startswith("muster_") and not family.name.endswith("_created")
    }
    documented = re.findall(
        r"^\| `(muster_\w+)`", (CHECKOUT / "docs/reference/monitoring.md").read_text(), re.MULTILINE
    )
    # These are served only with MUSTER_WATCH, which tests/analytics/watching sets.
    served |= {*re.findall(r'"(muster_\w+)"', (CHECKOUT / "analytics/watching/metrics.py").read_text())}
    assert served == set(documented)
    assert set(re.findall(r"muster_\w+", (DEPLOY / "centre/prometheus/alerts.yml").read_text())) <= served
    assert "host-" not in "".join(pages)


def test_prometheus_counts_each_check_once_across_regions_and_processes(fleet):
    assert fleet.stop("dispatcher") == 0
    try:
        with store_of(fleet, "dispatcher") as store:

            def counts_agree():
                counted = {
                    region: sum(
                        sample.value
                        for family in text_string_to_metric_families(
                            get(fleet.ports[region], "/metrics").text
                        )
                        for sample in family.samples
                        if sample.name == "muster_checks_total"
                    )
                    for region in REGIONS
                }
                query = "SELECT region, count() FROM checks WHERE region != 'old' GROUP BY region"
                stored = dict(store.stream(query))
                # On a loaded machine a late batch is sent again. Its checks are made twice, and stored once.
                twice = sum(
                    map(int, re.findall(r"A batch of (\d+) checks was lost", fleet.log("dispatcher")))
                )
                return all(0 <= counted[name] - stored[name] <= twice for name in REGIONS) and counted

            counted = until(counts_agree, every=0.5)
        status = until(lambda: "No dispatcher" in (done := fleet.run("status")).stdout and done)
        assert status.returncode == 1
        until(lambda: fleet.promql('ALERTS{alertname="NoDispatcher"}'), every=0.5)
    finally:
        fleet.start("dispatcher", **PACE)
        fleet.await_ready("dispatcher")

    def relayed():
        rows = fleet.promql("sum by (region) (muster_checks_total)")
        return {row["metric"]["region"]: float(row["value"][1]) for row in rows}

    until(lambda: all(relayed().get(region, 0) >= count for region, count in counted.items()), every=0.5)


def test_status_is_healthy_and_lists_each_region(fleet):
    screen = until(lambda: (done := fleet.run("status")).returncode == 0 and done.stdout, 180)
    assert screen.startswith("Healthy.")
    assert re.findall(r"^(\S+) +1 +\d/2 .* ok$", screen, re.MULTILINE) == [*REGIONS]


def test_a_reader_writes_nothing_and_sees_no_secret(fleet):
    with (
        store_of(fleet, "dispatcher") as owner,
        store_of(fleet, "site", "MUSTER_CLICKHOUSE_READ_URL") as reader,
    ):
        assert SECRET in owner.value("SELECT secret_url FROM {secrets}.secret_urls")
        assert reader.value("SELECT count() FROM checks WHERE url LIKE '%masked-%' AND outcome = 'up'")
        assert reader.value("SELECT count() FROM tool_lists")
        assert SECRET not in str(reader.rows("SELECT formatRow('TSV', *) FROM merge('muster', '')"))
        forbidden = [
            *(f"SELECT * FROM muster_secrets.{table}" for table in SECRET_TABLES),
            *(f"SELECT * FROM {table}" for table in INTERNAL_TABLES),
            "SELECT query FROM system.processes",
            "SELECT * FROM file('users.xml', LineAsString)",
            "INSERT INTO round_decisions (region) VALUES ('x')",
            "TRUNCATE TABLE raw_checks",
            "INSERT INTO raw_checks (url) VALUES ('x')",
        ]
        for query in forbidden:
            with pytest.raises(StoreRefused, match=r"privileges|readonly"):
                reader.execute(query)


def test_redis_has_only_its_owner_and_a_user_for_each_region(fleet):
    with broker_of(fleet, "dispatcher") as broker:
        users = [user for user in broker.redis.acl_users() if broker.redis.acl_getuser(user)["enabled"]]
    assert sorted(user.rsplit(".", 1)[0] for user in users) == [*(f"muster.0.{r}" for r in REGIONS), "owner"]


def kubernetes_secret(fleet, token):
    return subprocess.run(
        [fleet.images["worker"].with_name("python"), "-"],
        input=(DEPLOY / "kubernetes/make_secret.py").read_text(),
        env={"MUSTER_JOIN": token},
        cwd=fleet.folder,
        capture_output=True,
        text=True,
    )


def test_keda_can_read_its_own_region_s_queues_with_the_kubernetes_secret(fleet):
    secret = json.loads(succeed(kubernetes_secret(fleet, fleet.tokens["eu-west"])))
    assert secret["stringData"]["MUSTER_JOIN"] == fleet.tokens["eu-west"]
    login, _ = yaml.safe_load_all((DEPLOY / "kubernetes/worker/scaling.yaml").read_text())
    secrets = {secret["metadata"]["name"]: secret["stringData"]}
    given = {one["parameter"]: secrets[one["name"]][one["key"]] for one in login["spec"]["secretTargetRef"]}
    host, port = given["address"].split(":")
    # KEDA's Redis scaler pings, and then runs a script that asks for the key's type and its length.
    length = "redis.call('type', KEYS[1]) return redis.call('llen', KEYS[1])"
    with redis.Redis(
        host,
        int(port),
        username=given["username"],
        password=given["password"],
        ssl=given["tls"] == "enable",
        ssl_ca_data=given["ca"],
        protocol=3,
    ) as keda:
        assert keda.ping()
        with pytest.raises(redis.exceptions.NoPermissionError):
            keda.eval(length, 1, queue_of("us-east"))
        assert [type(keda.eval(length, 1, queue)) for queue in queues_of("eu-west")] == [int, int]


@pytest.mark.parametrize("token, cause", [("", "Set MUSTER_JOIN"), ("muster1_abc", "cut short")])
def test_no_kubernetes_secret_is_made_from_a_bad_token(fleet, token, cause):
    done = kubernetes_secret(fleet, token)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("Error: ") and cause in done.stderr


def test_a_gateway_that_is_down_raises_an_alert_and_the_workers_return_with_it(fleet):
    assert fleet.stop("gateway") == 0
    try:
        until(lambda: fleet.promql('up{job="gateway"} == 0'), every=0.5)
        silent = 'ALERTS{alertname="RegionSilent"}'
        until(lambda: {row["metric"]["region"] for row in fleet.promql(silent)} >= {*REGIONS}, 120, 0.5)
    finally:
        start_gateway(fleet)
    await_more_checks(fleet)


def test_the_stores_need_a_password_and_a_certificate_that_is_trusted_for_their_name(fleet):
    urls = fleet.environment("gateway")
    for change, cause in (
        (lambda url: url.partition("?")[0], "certificate verify failed"),
        (lambda url: url.replace("@localhost", "@127.0.0.1"), "certificate verify failed|doesn't match"),
        (lambda url: re.sub(r":\w+@", ":wrong@", url), "password"),
    ):
        with Store(change(urls["MUSTER_CLICKHOUSE_URL"])) as store, pytest.raises(MusterError, match=cause):
            store.value("SELECT 1")
        with Broker(change(urls["MUSTER_REDIS_URL"])) as broker:
            with pytest.raises(MusterError, match=cause):
                broker.require()
            # Celery has connections of its own.
            with broker.celery.connection_for_write() as connection, pytest.raises(Exception, match=cause):
                connection.connect()
    anonymous = re.sub(r"//.*@", "//", urls["MUSTER_REDIS_URL"])
    with Broker(anonymous) as stranger, pytest.raises(MusterError, match=r"(?i)authenticat"):
        stranger.require()


def test_the_site_serves_the_export_that_analytics_writes(fleet):
    until(lambda: YESTERDAY in get(fleet.ports["pages"], "/data/days/").text, every=0.5)
    until(lambda: fleet.promql("muster_export_timestamp_seconds > 0"), every=0.5)


def test_the_worker_image_has_no_store_and_can_explain_a_server(fleet):
    (packages,) = fleet.images["worker"].parents[1].glob("lib/*/site-packages")
    assert not {"chdb", "numpy", "flask", "pandas"} & {path.name for path in packages.iterdir()}
    assert "up" in succeed(fleet.run("check", fleet.lab_url, image="worker", **fleet.probing)).split()
    done = fleet.run("report", "--json", image="worker")
    assert done.returncode == 2 and "needs the full install" in done.stderr


def test_the_centre_image_has_every_command(fleet):
    load_all = (
        "from muster.cli import main; "
        "print([main.get_command(None, n).help for n in main.list_commands(None)])"
    )
    python = fleet.images["centre"].with_name("python")
    helps = subprocess.check_output([python, "-P", "-c", load_all], text=True)
    assert "Run the dispatcher" in helps and "None" not in helps
    assert not list(python.parents[1].glob("lib/*/site-packages/chdb"))


def test_the_image_s_health_check_tells_a_role_that_is_ready_from_none(fleet):
    (line,) = re.findall(r"^HEALTHCHECK .* CMD (.*)", (DEPLOY / "image/Dockerfile").read_text(), re.MULTILINE)
    for port, code in ((fleet.ports["eu-west"], 0), (fleet.ports["pages"], 1)):
        _, *arguments = json.loads(line.replace("9100", str(port)))
        assert subprocess.run([fleet.images["worker"].with_name("python"), *arguments]).returncode == code


def test_logs_are_json_and_hold_no_endpoint_and_no_password(fleet):
    passwords = re.findall(r"PASSWORD=(\w+)", (fleet.deploy / "centre/.env").read_text())
    passwords += [*fleet.tokens.values(), *(JoinToken.read(token).secret for token in fleet.tokens.values())]
    for role in ROLES:
        lines = [line for line in fleet.log(role).splitlines() if not line.startswith("Error: ")]
        assert all({"time", "level", "role", "message"} <= json.loads(line).keys() for line in lines)
        assert not [text for text in (SECRET, "host-", *passwords) if text in fleet.log(role)]


def test_roles_refuse_a_newer_schema_and_workers_resume_without_a_restart(fleet):
    with store_of(fleet, "dispatcher") as owner:
        owner.insert("schema_migrations", [{"version": 999}])
        try:
            assert fleet.processes["dispatcher"].wait(90) == 1
            assert "Upgrade Muster" in fleet.log("dispatcher").splitlines()[-1]
            for role in ("analytics", *REGIONS):
                until(lambda role=role: "Upgrade Muster" in get(fleet.ports[role], "/readyz").text)
                assert not fleet.is_ready(role) and answers(fleet.ports[role], "/healthz")
            until(lambda: "1 of 1 workers refuse to work" in fleet.run("status").stdout)
        finally:
            owner.execute("DELETE FROM schema_migrations WHERE version = 999")
            fleet.start("dispatcher", **PACE)
    await_more_checks(fleet)


def test_a_worker_leaves_batches_of_another_format_in_the_queue(fleet):
    fleet.stop("dispatcher")
    with broker_of(fleet, "dispatcher") as broker:
        try:
            until(lambda: not broker.queued("eu-west"))
            batch = Batch(format=JOB_FORMAT + 1, id="new", region="eu-west", timeout=1, patience=1, jobs=[])
            broker.queues.send(batch)
            until(lambda: "Refused a batch" in fleet.log("eu-west"))
            # A region cannot stop the other regions, so it is the newer dispatcher that announces the format.
            assert not any(worker.refusal for worker in broker.workers(30) if worker.region == "us-east")
            broker.announce_job_format(batch.format)
            until(lambda: [bool(worker.refusal) for worker in broker.workers(30)] == [True, True])
            assert "Run the same release" in get(fleet.ports["us-east"], "/readyz").text
            broker.queues.send(batch)
            broker.queues.send(batch)
            # A read that was under way as the worker left may still take one.
            until(lambda: broker.loads([], 30)[0].waited > 2)
            assert fleet.log("eu-west").count("Refused a batch") <= 2
        finally:
            broker.redis.delete(queue_of("eu-west"), queue_of("eu-west") + ":tickets")
            fleet.start("dispatcher", **PACE)
            fleet.await_ready(*ROLES)


def test_the_documented_backup_restores_every_table_and_the_fleet_goes_on(fleet):
    digest = "SELECT count(), sum(cityHash64(formatRow('TSV', *))) FROM {} SETTINGS final = 1"
    with store_of(fleet, "dispatcher") as owner:
        try:
            for role in ("dispatcher", "analytics", *REGIONS, "gateway"):
                assert fleet.stop(role) == 0
            tables = [name for (name,) in owner.stream("SHOW TABLES")]
            tables += [f"muster_secrets.{name}" for name in SECRET_TABLES]
            before = {name: owner.rows(digest.format(name)) for name in tables}
            assert re.findall(r"BACKUP_CREATED|RESTORED", fleet.back_up_and_restore()) == [
                "BACKUP_CREATED",
                "RESTORED",
            ]
            assert {name: owner.rows(digest.format(name)) for name in tables} == before
            assert SECRET in owner.value("SELECT secret_url FROM {secrets}.secret_urls")
            passes = "SELECT count() FROM verdicts WHERE verdict = 'pass' AND url LIKE '%masked-%'"
            passed = owner.value(passes)
        finally:
            start_roles(fleet)
        until(lambda: owner.value(passes) > passed + 1, 180, every=1)
