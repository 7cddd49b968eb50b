import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx

from muster.local.clickhouse import embedded_store
from muster_core.store.client import Store
from tests.analytics.events.conftest import receiver  # noqa: F401


@contextmanager
def started(home, *arguments, **settings):
    variables = {f"MUSTER_{name.upper()}": str(value) for name, value in (settings | {"home": home}).items()}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    command = [sys.executable, "-m", "muster", *arguments]
    with subprocess.Popen(command, env=os.environ | variables, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.terminate()


def sign_in_as_over_ssh(home):
    with started(home, "login", "notes", "--no-browser", check_timeout=60) as login:
        address = next(line.strip() for line in login.stdout if "/authorize?" in line)
        redirect = httpx.get(address, trust_env=False, timeout=60).headers["location"]
        said = login.communicate(f"oops\n{redirect}\n")[0]
    assert login.returncode == 0 and "Paste the whole address" in said and "Signed in to notes" in said, said


def test_a_fleet_keeps_a_sign_in_fresh_and_tells_once_when_it_ends(issuer, muster, tmp_path, receiver):  # noqa: F811
    home, messages = tmp_path / "home", receiver.posts
    (tmp_path / "own.csv").write_text(f"name,url\nnotes,{issuer.mcp}\n")
    settings = {"allow_networks": "127.0.0.1/32", "round_seconds": 5, "host_rate": 20, "concurrency": 1}

    def until(condition):
        give_up = time.monotonic() + 300
        while not condition():
            assert fleet.poll() is None, fleet.stdout.read()
            assert time.monotonic() < give_up, store.rows("SELECT round, outcome, reason FROM checks")
            time.sleep(0.2)

    def checks(condition):
        return store.value(f"SELECT count() FROM checks WHERE {condition}")

    with embedded_store(home) as urls, Store(urls.read) as store:
        assert muster("targets", "add", "own.csv").returncode == 0
        sign_in_as_over_ssh(home)
        settings |= {"site_port": 0, "webhook_url": receiver.url, "webhook_listings": "notes"}
        with started(home, "up", **settings) as fleet:
            until(lambda: checks("outcome = 'up' AND logged_in"))
            assert not issuer.spent

            issuer.tokens.clear()
            after_refusal = "checked_at > (SELECT min(checked_at) FROM checks WHERE reason = 'token_refused')"
            until(lambda: issuer.spent and checks(f"outcome = 'up' AND {after_refusal}"))
            secrets = [*issuer.tokens, *issuer.refresh_tokens, *issuer.spent]
            # A second pass shows that the dispatcher has learnt of the first.
            until(lambda: checks(f"outcome = 'up' AND {after_refusal}") > 1)

            issuer.refresh_tokens.clear()
            issuer.tokens.clear()
            until(lambda: any(one["event"] == "sign_in_ended" for one in messages))
            until(lambda: "`muster login notes`" in muster("status").stdout)
            until(lambda: checks("outcome = 'gated' AND NOT logged_in AND reason != 'token_refused'"))
            fleet.send_signal(signal.SIGINT)
            written = fleet.communicate()[0]
        assert not checks("reason = 'credentials_refused'")

    [message] = [one for one in messages if one["event"] in ("sign_in_ended", "outage")]
    assert "run: muster login notes" in message["text"] and "invalid_grant" in message["text"]
    assert (len(issuer.spent), issuer.reused) == (1, 0)
    written += "".join(path.read_text() for path in (*home.rglob("*.log"), *home.glob("*.json")))
    assert not [secret for secret in secrets if secret in written + json.dumps(messages)]
