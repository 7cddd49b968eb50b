"""Writes one message for people about several events of one kind, such as servers that failed together.

Apprise escapes plain text for services that take HTML or Markdown, but that is not enough. Discord renders
Markdown in plain text, and Discord, Matrix, Mattermost and Telegram all find mentions in it. Each character
that could start a mention or markup is therefore replaced with one that looks like it.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from more_itertools import map_reduce

from analytics.events.due import FLEET, Event
from analytics.events.kinds import cause_and_fix, kind_of, names_of, sentence, without_name
from analytics.events.messages import page_of, with_tools
from muster_core.changes.wording import cut
from muster_core.store.client import Store
from muster_core.text import some

_MOST_IN_FULL = 5
_MOST_CAUSES = 5
_MOST_NAMES = (30, 20, 10, 5, 2, 1)
_LONGEST_TITLE = 100
_LOOKALIKES = str.maketrans("@<>[]*~|`", "＠‹›［］∗∼¦'")  # noqa: RUF001
# An underscore within a word, as in send_mail, is no markup. Nor is an ampersand that starts no entity.
_EMPHASIS = re.compile(r"(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])")
_ENTITY = re.compile(r"&(?=#|\w+;)")


class Digest(NamedTuple):
    title: str
    body: str
    tone: str


def digest(store: Store, events: list[Event], site: str, room: int) -> Digest:
    """Return the fullest message about the events whose body has at most `room` characters."""
    first = events[0]
    heading, tone, _ = kind_of(first)
    if first.url != FLEET or first.topic == "outage":
        heading += f": {len(events):,} servers" if len(events) > 1 else f": {some([_name(first)])}"
    for body in _bodies(store, events, site, room):
        if len(body) <= room:
            break
    return Digest(cut(inert(heading), _LONGEST_TITLE), body[:room], tone)


def inert(text: str) -> str:
    """Return the text in a form in which no chat or mail service finds a mention or markup."""
    return _ENTITY.sub("＆", _EMPHASIS.sub("＿", text.translate(_LOOKALIKES)))  # noqa: RUF001


def _bodies(store: Store, events: list[Event], site: str, room: int) -> Iterator[str]:
    """Yield ever shorter ways to tell of the events."""
    if len(events) <= _MOST_IN_FULL:
        told = [(inert(sentence(with_tools(store, one))), page_of(one, site)) for one in events]
        yield "\n\n".join(f"{text}\n{page}".strip() for text, page in told)
        # Grouping by cause would drop all that is said of an event without one, such as a change of tools.
        if len(events) == 1 or "reason" not in events[0].details:
            yield "\n\n".join(_shortened(text, page, room // len(told) - 3) for text, page in told)
    names = map_reduce(events, lambda one: cause_and_fix(one) if one.event != "recovery" else "", _name)
    causes = sorted(names, key=lambda cause: -len(names[cause]))
    for most in _MOST_NAMES:
        shown = causes[: min(most, _MOST_CAUSES)]
        parts = [f"Servers: {some(names[cause], most)}. {cause}".strip() for cause in shown]
        if others := [name for cause in causes[len(shown) :] for name in names[cause]]:
            parts.append(f"For other reasons: {some(others, most)}.")
        yield "\n\n".join([*map(inert, parts), site]).strip()


def _shortened(text: str, page: str, room: int) -> str:
    return f"{cut(text, room - len(page) - 2)}\n{page}".strip() if 2 * len(page) < room else cut(text, room)


def _name(event: Event) -> str:
    return next(iter(names_of(event)), event.url or without_name(event))
