"""Cuts a list into pages. `pager` in templates/parts.html draws the way between them."""

from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import urlencode

from flask import request


class Page(NamedTuple):
    """`parameter` is the query parameter that holds its `number`, which starts at 1."""

    rows: Sequence[Any]
    total: int
    number: int
    last: int
    parameter: str

    def link(self, number: int) -> str:
        """This request's address at another page, with its other parameters kept."""
        kept = [pair for pair in request.args.items(multi=True) if pair[0] != self.parameter]
        return "?" + urlencode([*kept, (self.parameter, number)])


def paged(rows: Sequence[Any], size: int = 50, parameter: str = "page", start: int = 0) -> Page:
    """The page that the request asks for, or the nearest. Give each list on a page its own `parameter`.

    If it asks for none, it is the page with the row numbered `start`.
    """
    last = max(1, -(-len(rows) // size))
    number = min(max(1, request.args.get(parameter, start // size + 1, int)), last)
    return Page(rows[(number - 1) * size : number * size], len(rows), number, last, parameter)
