"""Makes a short, safe excerpt of the reply at which a check failed.

An error page may echo our request, or hold keys and addresses that its owner never meant to show. Anything
that could be secret is therefore masked.
"""

import html
import re
from urllib.parse import unquote

from muster_core.catalog.masking import MASK, Redactor
from muster_core.text import printable
from workers.probe.judging.spilled_secrets import without_credentials
from workers.probe.responders.markup import without_markup
from workers.probe.steps.step import EXCERPT_BYTES, Step

LENGTH = 200

_CUT_SHORT = ("read_timeout", "connection_reset", "invalid_http")
_SEARCHED = 1024
_JSON_ESCAPE = re.compile(r'\\u(00[0-7][0-9a-fA-F])|\\([/"\\])')
_PRIVATE = re.compile(
    r"""(?ix)
    (?<![\w.+-]) [\w.+:-]{1,200} @ [\w.-]+              # a mail address
    | \b \d{1,3} (?:\.\d{1,3}){3} \b                    # IPv4
    | \b [0-9a-f]{1,4} (?::[0-9a-f]{0,4}){3,7}          # IPv6
    | (?<![\w+/=-]) (?=[\w+/=-]*\d) [\w+/=-]{16,}       # a key, or an id that differs in every reply
    | [a-z]{32,}
    """
)


def excerpt_of(step: Step, redactor: Redactor) -> str | None:
    """Return the first words of the step's reply, with markup removed and secrets masked, or None if empty.

    Secrets are masked before and after each decoding, because decoding can either reveal or break up a
    secret.
    """
    text = redactor.within(step.excerpt.decode(errors="replace"))
    for respell in (without_markup, _without_json_escapes, html.unescape, unquote):
        text = redactor.within(respell(text))
    text = redactor.within(" ".join(text.split()))
    if len(step.excerpt) >= EXCERPT_BYTES or (step.failure and step.failure.reason in _CUT_SHORT):
        # The cut may have left the start of a secret, which no search would find.
        words, _, last = text.rpartition(" ")
        text = f"{words} {last[:-_SEARCHED]}".strip()
    text = _PRIVATE.sub(MASK, without_credentials(text[:_SEARCHED]))
    return printable(text)[:LENGTH] or None


def _without_json_escapes(text: str) -> str:
    return _JSON_ESCAPE.sub(lambda found: found[2] or chr(int(found[1], 16)), text)
