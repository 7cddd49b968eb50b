"""Tests what real Apprise plugins send to loopback receivers, and `muster notify test`."""

import json
import re
import socketserver
import ssl
import threading
from dataclasses import replace
from email import message_from_bytes, policy

import pytest
import trustme
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.slack import NotifySlack
from apprise.plugins.telegram import NotifyTelegram
from click.testing import CliRunner

from analytics.events.destinations import destinations
from analytics.events.digests import digest
from analytics.events.due import Event
from analytics.events.messages import message
from muster.cli import main
from muster_core.records.reasons import REASONS
from muster_core.runtime.configuration import load
from muster_core.runtime.settings import Settings, as_environment
from tests.analytics.history import at, url

HOSTILE = (
    "@everyone @room <!channel> <@U1> <at>All</at> &lt;at&gt; <a href='x'>y</a> "
    "[here](x) **b** __u__ `c` ||s||"
)
MARKUP = re.compile(r"@|<!channel|<at>|<a href|&lt;|\[here|\*\*|__|`|\|\||mention")
SITE = "http://127.0.0.1:8750"


def outage(number, name=None, reason="server_error"):
    details = {"started_at": "2026-03-01T00:00:37Z", "reason": reason}
    listings = [name or f"server-{number}"]
    return Event("outage", at(), at(), "1", details, number, "outage", at(), "", url(number), listings)


def service(address):
    return destinations(Settings(notify=address, site_url=SITE))[0].receiver


@pytest.mark.parametrize(
    "address",
    [
        "slack://TAAAAAAAA/BBBBBBBBB/CCCCCCCCCCCC",
        "slack://TAAAAAAAA/BBBBBBBBB/CCCCCCCCCCCC?blocks=yes&format=markdown",
        "discord://1234567890/" + "a" * 64,
        "tgram://123456789:abcdefg_hijklmnop/1234",
        "matrix://user:token@127.0.0.1:{port}?mode=matrix",
        "matrix://user:token@127.0.0.1:{port}?mode=matrix&format=markdown",
        "workflow://127.0.0.1:{port}/abc/def",
    ],
)
def test_a_name_mentions_nobody_and_adds_no_markup_in_a_chat(address, receiver, monkeypatch, tmp_path):
    monkeypatch.setattr(NotifySlack, "webhook_url", receiver.url)
    monkeypatch.setattr(NotifyDiscord, "notify_url", receiver.url)
    monkeypatch.setattr(NotifyTelegram, "notify_url", receiver.url)
    if address.startswith("workflow"):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        (authority := trustme.CA()).issue_cert("127.0.0.1").configure_cert(context)
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
        accept = receiver.get_request
        receiver.get_request = lambda: (context.wrap_socket(accept()[0], server_side=True), ("127.0.0.1", 0))
    service(address.format(port=receiver.server_port)).send(None, [outage(0, HOSTILE)])
    sent = json.dumps(receiver.posts[0], ensure_ascii=False)
    assert "everyone" in sent and "status/https" in sent
    assert not MARKUP.findall(sent)


class _Smtp(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                self.server.mail = b"".join(iter(self.rfile.readline, b".\r\n"))
            self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")


def test_a_server_s_name_adds_no_markup_and_no_header_to_a_mail():
    with socketserver.TCPServer(("127.0.0.1", 0), _Smtp) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        mail = service(f"mailto://127.0.0.1:{server.server_address[1]}?from=a@x.test&to=b@x.test")
        assert mail.send(None, [outage(0, f"x\r\nBcc: y {HOSTILE}")]) is None
    parsed = message_from_bytes(server.mail, policy=policy.default)
    text = parsed["Subject"] + parsed.get_body(("html", "plain")).get_content()
    assert "everyone" in text and not MARKUP.findall(text) and "Bcc" not in parsed


def test_a_message_names_the_server_the_time_the_cause_the_fix_and_the_page():
    told, reason = digest(None, [outage(0, "my_search")], SITE, 1500), REASONS["server_error"]
    assert told.title == "Outage: my_search"
    for text in (told.body, message(None, outage(0, "my_search"), SITE)["text"]):
        for part in ("my_search", "00:00:37 UTC", reason.meaning, reason.fix, f"{SITE}/status/{url(0)}"):
            assert part in text


@pytest.mark.parametrize("room", [120, 750, 3000])
def test_hundreds_of_outages_fit_one_message(room):
    events = [outage(n, reason="server_error" if n else "name_not_found") for n in range(400)]
    told = digest(None, events, SITE, room)
    assert told.title == "Outage: 400 servers" and len(told.body) <= room and "server-1" in told.body
    assert room == 120 or (told.body.endswith(SITE) and REASONS["name_not_found"].meaning in told.body)


def test_long_texts_are_shortened_and_keep_their_links():
    events = [replace(outage(n, "x" * 200), event="login_mended", details={}) for n in range(3)]
    for told in (digest(None, events, SITE, 750), digest(None, [outage(0, "x" * 200)], SITE, 250)):
        assert f"{SITE}/status/{url(0)}" in told.body and not told.body.startswith("Servers:")


def test_the_trial_says_which_destinations_accepted_it(receiver, caplog):
    receiver.answer = lambda body: (404 if body.get("team") else 200, {})
    good = receiver.url.replace("http", "json")
    flags = ["notify", "test", "--webhook-url", receiver.url, "--notify", good]
    assert CliRunner().invoke(main, flags).exit_code == 0
    ran = CliRunner().invoke(main, [*flags, "--notify", f"{good}?:team=ads"])
    assert (ran.exit_code, len(receiver.posts)) == (1, 5)
    assert ran.output.splitlines() == [
        "Accepted by the webhook.",
        "Accepted by JSON (URL 1 of --notify).",
        "Not accepted by JSON (URL 2 of --notify): HTTP 404.",
    ]
    assert "s3cret" not in caplog.text


@pytest.mark.parametrize("bad", ["s3cret", "slak://s3cret", "discord://s3cret", "json://u:s3cret@[/"])
@pytest.mark.parametrize("flag", ["--notify", "--notify-routes"])
def test_a_bad_url_is_an_error_that_keeps_its_token(flag, bad, caplog):
    value = bad if flag == "--notify" else json.dumps({"team": {"ads": bad}})
    ran = CliRunner().invoke(main, ["notify", "test", flag, value])
    assert ran.exit_code == 2 and re.search("--notify|team=ads", ran.output)
    assert "s3cret" not in ran.output + caplog.text


def test_routes_and_urls_are_read_from_the_file_and_reach_another_process(tmp_path):
    one, two = "json://127.0.0.1/a?x=1,2", "json://127.0.0.1/b"
    text = f'notify = ["{one}"]\n[notify_routes.team]\nads = "{two}"\n"a b" = ["{one}", "{two}"]\n'
    (tmp_path / "muster.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    settings = load({"home": str(tmp_path)}, {})
    assert load({}, as_environment(settings)) == settings
    found = [(bool(each.servers), each.labels) for each in destinations(settings)]
    assert found == [(True, ("team=a b",)), (False, ("team=ads", "team=a b"))]
