"""Builds histories of logins from strings, with one sign for each round."""

from muster_core.records.broken_logins import OFFICIAL_CLIENTS
from tests.analytics.history import ERROR, check

ALL, TYPESCRIPT = list(OFFICIAL_CLIENTS), ["typescript-1", "typescript-2"]


def reviewed(clients):
    found = ["login_broken"] if clients else []
    review = {"reviewed": True, "findings": found, "review_findings": found, "login_failing_clients": clients}
    return {"outcome": "gated", "auth_kind": "oauth"} | review


SEEN = {
    "B": reviewed(ALL) | {"deep": True},
    "T": reviewed(TYPESCRIPT),
    "s": reviewed([]),
    "?": {"outcome": "gated"},
    "d": {"outcome": "gated", "auth_kind": "oauth", "deep": True},  # The metadata could not be read.
    "o": {"outcome": "up", "auth_kind": "none"},
    "t": {"outcome": "up", "findings": ["throttled"], "reviewed": True},
    "-": ERROR,
}


def checks_of(url, signs, starts):
    return [check(url, start, **SEEN[sign]) for sign, start in zip(signs, starts, strict=True)]


def discount(store, round):
    store.insert("round_decisions", [{"round": round, "region": "a", "discounted": True, "reason": "Us"}])
