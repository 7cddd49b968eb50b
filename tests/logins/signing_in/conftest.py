"""A server of the official SDK, whose authorization server rotates refresh tokens and revokes on reuse."""

from urllib.request import ProxyHandler, build_opener

import pytest

from muster.check.login import browser
from tests.muster.check.authorizing import authorizing
from tests.workers.probe.mcp.test_official_sdks import PINS, listening, python_of


@pytest.fixture(scope="module")
def gated():
    with authorizing() as state, listening([python_of("mcp-2"), PINS / "workshop.py"], [state.issuer]) as at:
        state.mcp = f"{at}/mcp"
        yield state


@pytest.fixture
def issuer(gated, monkeypatch):
    monkeypatch.setattr(browser, "open_browser", lambda url: build_opener(ProxyHandler({})).open(url).close())
    monkeypatch.delenv("SSH_CONNECTION", raising=False)
    gated.rotates, gated.fault, gated.reused, gated.audience = True, None, 0, None
    gated.metadata = {"scopes_supported": ["notes", "offline_access"]}
    gated.spent.clear()
    gated.refresh_tokens.clear()
    return gated
