from muster.lab.demo_properties import TLS_SETUPS, properties_of
from muster.lab.demo_servers import DemoServers
from muster.lab.resolver import resolver
from muster.lab.servers import KINDS
from muster_core.records.jobs import Job
from muster_core.runtime.settings import Settings
from tests.workers.probe.probing import probe_all

IDENTITY_PROVIDERS = {"login.signon.test": "signon.test", "id.passport.test": "passport.test"}
CLIENTS = ["python-1", "python-2", "typescript-1", "typescript-2"]


def test_the_probe_finds_the_traits_that_the_lab_acts_out(tmp_path):
    roots = tmp_path / "roots.pem"
    with DemoServers(lambda _: None).listening(roots) as stage, resolver(has_ipv6=stage.has_ipv6) as dns:
        settings = Settings(ca_file=str(roots), dns_servers=dns, allow_networks="127.0.0.1/32")
        one_of_each = {}
        for server, url in stage.urls().items():
            properties = properties_of(server)
            if KINDS[server.kind].outcome in ("up", "gated"):
                own = (properties.sdk, properties.null_cursor, IDENTITY_PROVIDERS.get(properties.issuer_host))
                one_of_each[properties.tls_setup if properties.live_tls else (server.kind, *own)] = (
                    server,
                    url,
                )
        assert one_of_each.keys() >= {*TLS_SETUPS}
        urls = one_of_each.values()
        results = probe_all([Job(url=url, deep=True) for _, url in urls], settings=settings)
        modern = next(url for server, url in urls if server.kind == "dual")
        [routine] = probe_all([Job(url=modern, era="modern")], settings=settings)
    # It does not see how the 1.x clients fare.
    assert (routine.check.outcome, routine.check.working_clients) == ("up", [])

    for (server, _), result in zip(urls, results, strict=True):
        check, properties = result.check, properties_of(server)
        assert (check.outcome, check.era, check.protocol_version) == KINDS[server.kind]
        assert (check.platform, check.ipv6) == (properties.platform, properties.ipv6)
        assert (check.tls_version, check.certificate_issuer, check.http2) == (
            properties.tls_setup if properties.live_tls else (None,) * 3
        )
        if check.outcome == "gated":
            assert check.identity_provider == IDENTITY_PROVIDERS.get(properties.issuer_host, "own-domain")
        else:
            able = (
                CLIENTS[1::2]
                if server.kind == "modern"
                else CLIENTS[:2]
                if properties.null_cursor
                else CLIENTS
            )
            assert (check.sdk, check.working_clients) == (properties.sdk, able)
