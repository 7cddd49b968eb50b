"""Cuts a list into pages. The macro `pager` in templates/parts.html draws the links between them."""

from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import urlencode

from flask import request


class Page(NamedTuple):
    """Holds one page of a list. Its `number` starts at 1, and is given in the query parameter `parameter`."""

    rows: Sequence[Any]
    total: int
    number: int
    last: int
    parameter: str

    def link(self, number: int) -> str:
        """Return the link to another page of this list, keeping the request's other parameters."""
        kept = [pair for pair in request.args.items(multi=True) if pair[0] != self.parameter]
        return "?" + urlencode([*kept, (self.parameter, number)])


def paged(rows: Sequence[Any], size: int = 50, parameter: str = "page", start: int = 0) -> Page:
    """Return the page of `rows` that the request asks for, or the nearest page that exists.

    If the request names no page, return the page that holds the row at position `start`. Give each list on a
    web page its own `parameter`.
    """
    last = max(1, -(-len(rows) // size))
    number = min(max(1, request.args.get(parameter, start // size + 1, int)), last)
    return Page(rows[(number - 1) * size : number * size], len(rows), number, last, parameter)
