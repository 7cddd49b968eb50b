"""Builds the filter that removes the names of private and opted-out servers from published text.

`PublicStore` applies that filter to the results of database queries.
"""

from collections.abc import Iterable
from typing import Any

from analytics.privacy.rule import Listed, Rule
from muster_core.store.client import Store, sql

WITHHELD_URLS, OPTED_OUT_URLS = "withheld_urls", "opted_out_urls"
"""These views list the URLs to hide. A site that is not published hides only those that opted out."""


def read_rule(store: Store, hidden: str = WITHHELD_URLS, more: Iterable[Listed] = ()) -> Rule:
    """Build the filter that finds the names of private and opted-out servers in a text.

    `hidden` names the database view that lists those servers' URLs. `more` adds such servers under former
    names, which the catalog no longer has.
    """
    withheld, visible = [*more], list[Listed]()
    for is_hidden, *names in store.stream(sql(__package__, "listed"), hidden=hidden):
        (withheld if is_hidden else visible).append(Listed(*names))
    return Rule(withheld, visible)


class PublicStore(Store):
    """Wraps the database so that `rows` never returns the name of a private or opted-out server.

    `stream` and `value` are not filtered. Use them for keys and counts, and never for text that is shown.
    """

    def __init__(self, store: Store, rule: Rule) -> None:
        vars(self).update(vars(store))  # it shares the other's connections
        self._rule = rule

    def rows(self, query: str, **parameters: Any) -> list[dict[str, Any]]:
        return [self._rule.clean(row) for row in super().rows(query, **parameters)]
