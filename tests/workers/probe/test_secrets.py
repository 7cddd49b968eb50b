import base64
import logging
from urllib.parse import quote

import msgspec
import pytest

from muster_core.catalog.masking import mask_url
from tests.workers.probe.probing import probe
from tests.workers.probe.servers import (
    error,
    greeting,
    handshake,
    modern,
    result,
    tool,
)
from tests.workers.probe.wire import reply, serving

TOKEN = "Zq7/xK2+mN9pL4vB"


def probe_with_secrets(answer):
    with serving(answer) as server:
        url = f"http://ann:pa%24%24word@127.0.0.1:{server.port}/mcp?token={quote(TOKEN, safe='')}"
        return probe(mask_url(url, b"key"), secret_url=url, deep=True), server


def echo(request):
    return f"{request.path} {TOKEN} pa$$word {request.headers['Authorization']}"


@pytest.mark.parametrize(
    "answer",
    [
        lambda r: error(-32000, message=echo(r)),
        lambda r: error(-32000, message="x" * 390 + TOKEN),
        lambda r: reply(status=302, headers={"Location": f"http://127.0.0.2/login/{quote(echo(r))}"}),
        handshake(
            initialize=lambda r: reply(
                greeting(
                    r,
                    TOKEN,
                    serverInfo={"name": echo(r), "version": "x" * 92 + TOKEN},
                    capabilities={"tools": {}, TOKEN: {}},
                )
            ),
            tools=lambda r: reply(
                result(r, tools=[tool(TOKEN, description=echo(r), _meta={TOKEN: [echo(r)]})])
            ),
        ),
    ],
)
def test_an_echoed_secret_is_stored_nowhere(answer, caplog):
    caplog.set_level(logging.DEBUG)
    seen, _ = probe_with_secrets(answer)
    everything = msgspec.json.encode(seen).decode() + caplog.text
    assert everything.count("masked") > seen.check.url.count("masked") or seen.check.detail.endswith("xxx")
    for part in ("Zq7", "word", base64.b64encode(b"ann:pa$$word").decode()):
        assert part not in everything


def test_secrets_are_used_for_the_probe_but_not_for_metadata():
    _, server = probe_with_secrets(lambda _: reply(status=401))
    sent = {(r.verb, "token=" in r.path, r.headers["Authorization"]) for r in server.requests}
    assert sent == {
        ("POST", True, "Basic " + base64.b64encode(b"ann:pa$$word").decode()),
        ("GET", False, None),
    }


def test_user_info_is_not_sent_to_another_port():
    with serving(modern()) as other:
        probe_with_secrets(lambda _: reply(status=307, headers={"Location": other.url}))
    assert {request.headers["Authorization"] for request in other.requests} == {None}
