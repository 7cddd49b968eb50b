"""Tests that advice about flags and settings reaches the command line, and never a visitor of the site."""

import re

import pytest

from muster.commands import check
from muster.commands import login as sign_in
from muster_core.records.reasons import FINDINGS, REASONS
from muster_core.runtime import settings
from tests.muster.check.running import report_of, text_of
from tests.workers.probe.logins import login, sound
from tests.workers.probe.servers import handshake, modern
from tests.workers.probe.wire import reply
from workers.explain.diagnosis import KNOWN_MISTAKES

OPTIONS = [*check.command.params, *sign_in.command.params]
FLAGS = {flag for option in OPTIONS for flag in option.opts if flag.startswith("--")}
PUBLIC_TEXTS = {
    **{f"reason {code}": (each.meaning, each.fix) for code, each in REASONS.items()},
    **{f"finding {code}": (each.meaning, each.fix) for code, each in FINDINGS.items()},
    **{f"diagnosis {code}": (each.cause, each.fix) for code, each in KNOWN_MISTAKES.items()},
}


@pytest.mark.parametrize("name", PUBLIC_TEXTS)
def test_the_text_for_visitors_names_no_setting_or_flag(name):
    text = " ".join(PUBLIC_TEXTS[name])
    # The one flag that may appear belongs to the server's own uvicorn.
    assert set(re.findall(r"--[a-z-]+", text)) <= {"--forwarded-allow-ips"}
    assert not re.search(r"MUSTER_|this machine|none is needed", text, re.IGNORECASE)


def test_the_advice_for_operators_names_only_flags_and_settings_that_exist():
    advice = " ".join(
        each.for_operator for table in (REASONS, FINDINGS, KNOWN_MISTAKES) for each in table.values()
    )
    assert set() < set(re.findall(r"--[a-z-]+", advice)) <= FLAGS
    assert set() < {name.lower() for name in re.findall(r"MUSTER_(\w+)", advice)} <= set(settings.FIELDS)


def test_only_a_passing_reason_may_have_no_fix():
    assert {reason.outcome for reason in REASONS.values() if not reason.fix} == {"gated"}


def test_the_command_line_adds_the_advice_and_the_shared_diagnosis_does_not():
    def throttling(_):
        return reply(status=429)

    assert "MUSTER_HOST_RATE" in text_of(throttling)
    assert "MUSTER_HOST_RATE" not in str(report_of(throttling)["diagnosis"])


def test_a_working_login_gets_a_tip_and_no_fix():
    text = text_of(login(sound()))
    assert "  Tip " in text and "--login" in text and "Fix" not in text


@pytest.mark.parametrize(
    ("answer", "ending"),
    [
        (modern(), "/mcp is up"),
        (lambda _: reply(status=401), "/mcp needs a login (gated, login_required)"),
        (handshake(tools=reply(status=500)), "/mcp answers, but cannot be used (degraded, server_error)"),
        (lambda _: reply(status=404), "/mcp is down (wrong_path)"),
        (lambda _: reply(status=429), "/mcp was not measured (unmeasured, throttled)"),
    ],
)
def test_the_first_line_puts_plain_words_before_the_codes(answer, ending):
    assert text_of(answer).splitlines()[0].endswith(ending)
