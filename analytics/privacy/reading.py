"""Reads the rule from the store, and reads the store through the rule."""

from collections.abc import Iterable
from typing import Any

from analytics.privacy.rule import Listed, Rule
from muster_core.store.client import Store, sql

WITHHELD_URLS, OPTED_OUT_URLS = "withheld_urls", "opted_out_urls"
"""The views that may be `hidden`. Only a site that is not published takes the second."""


def read_rule(store: Store, hidden: str = WITHHELD_URLS, more: Iterable[Listed] = ()) -> Rule:
    """`more` are further hidden endpoints, with names that the catalog no longer has."""
    withheld, visible = [*more], list[Listed]()
    for is_hidden, *names in store.stream(sql(__package__, "listed"), hidden=hidden):
        (withheld if is_hidden else visible).append(Listed(*names))
    return Rule(withheld, visible)


class PublicStore(Store):
    """A store whose `rows` have passed the rule, so that a new query or column needs no care of its own.

    `stream` and `value` give what is stored. They are for keys and counts, and not for text that is shown.
    """

    def __init__(self, store: Store, rule: Rule) -> None:
        vars(self).update(vars(store))  # it shares the other's connections
        self._rule = rule

    def rows(self, query: str, **parameters: Any) -> list[dict[str, Any]]:
        return [self._rule.clean(row) for row in super().rows(query, **parameters)]
