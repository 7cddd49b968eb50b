"""The export puts opaque ids in place of names, so that its totals reproduce. The site leaves names out."""

import re
from collections.abc import Callable
from datetime import date
from typing import Any
from urllib.parse import unquote

from clickhouse_connect.driver.binding import format_str

from muster_core.records.check import FIELDS
from muster_core.records.fields import Export, Field
from muster_core.store.client import Store, sql

# Words of the protocol itself, which name nobody.
COMMON_WORD = (
    r"^(|\d{4}-\d\d-\d\d|none|unknown|public|private|own-domain|io\.modelcontextprotocol/[a-z-]+"
    r"|tools|prompts|resources|logging|completions|tasks|extensions|experimental)$"
)
WITHHELD_REASON = "Withheld, since it names a server that opted out"

WITHHELD_URLS, OPTED_OUT_URLS = "withheld_urls", "opted_out_urls"
"""The views that may be `hidden`. Only a site that is not published takes the second."""

_HOST_NAME = r"[\w-]+(?:\.[\w-]+)*"
_WITH_SUBDOMAINS = sql(__package__, "with_subdomains")
_SITES = sql(__package__, "hidden_sites", with_subdomains=_WITH_SUBDOMAINS)
_STAND_INS = {"URL": "opaque_url", "ID": "opaque", "WORD": "public_word", "DAY": "toStartOfDay"}


def _applied(function: str, field: Field) -> str:
    value = f"t.{field.name}"
    return f"arrayMap(item -> {function}(item), {value})" if field.is_list else f"{function}({value})"


def _public_field(field: Field) -> str:
    value = f"t.{field.name}"
    hidden = "t.url IN hidden_urls" + f" OR names_hidden(toString({value}))" * (field.export is Export.TEXT)
    stand_in = f"defaultValueOfArgumentType({value})"
    if field.export and (function := _STAND_INS.get(field.export.name)):
        stand_in = _applied(function, field)
    if field.export is Export.WORD:
        value = _applied("unless_hidden", field)
    return value if field.export is Export.AS_IS else f"if({hidden}, {stand_in}, {value})"


_EXPORTED = [field for field in FIELDS if field.export not in (None, Export.NEVER)]
_WORDS = [field for field in FIELDS if field.export is Export.WORD and field.carry]
WORD_DIMENSIONS = [field.dimension.name for field in _WORDS if field.dimension]
"""Those whose values are a server's own words."""
_PARTS = {
    "common_word": format_str(COMMON_WORD),
    "names_in": sql(__package__, "names_in", host_name=format_str(_HOST_NAME)),
    "hidden_sites": _SITES,
    "with_subdomains": _WITH_SUBDOMAINS,
    "withheld_reason": format_str(WITHHELD_REASON),
    "word_dimensions": ", ".join(map(format_str, WORD_DIMENSIONS)),
    "word_arrays": ", ".join(word.name if word.is_list else f"[ifNull({word.name}, '')]" for word in _WORDS),
    "public_fields": ", ".join(f"{_public_field(field)} AS {field.name}" for field in _EXPORTED),
    "public_census_fields": ", ".join(
        f"{_public_field(one)} AS {one.name}" for one in _EXPORTED if one.carry
    ),
}


def find_hidden(session: Store) -> None:
    """Makes the session's table `hidden`, which each `public_query` reads."""
    session.execute(sql(__package__, "hide", **_PARTS), hidden=WITHHELD_URLS)


def public_query(package: str, name: str, **parts: str) -> str:
    """A query that may call the functions of opaque.sql, and list a check's `$public_fields`."""
    return sql(__package__, "opaque", **_PARTS) + sql(package, name, **_PARTS, **parts)


def find_real_names(session: Store) -> None:
    """Makes the session's table `real_names`, with the name behind each opaque id."""
    query = public_query(__package__, "real_names")
    session.execute(f"CREATE OR REPLACE TEMPORARY TABLE real_names ENGINE = Memory AS\n{query}")


def public_census(store: Store, day: date, hidden: str = WITHHELD_URLS) -> list[dict[str, Any]]:
    words = sql(__package__, "withheld_words", **_PARTS)
    return store.rows(sql(__package__, "site_census", withheld_words=words, **_PARTS), day=day, hidden=hidden)


def withheld_words(store: Store, day: date) -> set[str]:
    """The values of a day's census that could name a withheld server."""
    return {
        word
        for (word,) in store.stream(
            sql(__package__, "withheld_words", **_PARTS), day=day, hidden=WITHHELD_URLS
        )
    }


def text_filter(store: Store, hidden: str = WITHHELD_URLS) -> Callable[[str | None], str | None]:
    """It drops a text that names the host or the provider of a hidden endpoint.

    If no visible endpoint lies in that domain, any name in it counts.
    """
    exact = {name for (name,) in store.stream(_SITES, hidden=hidden)}
    domains = tuple(name for name in exact if name.startswith("."))

    def public(text: str | None) -> str | None:
        # A provider that the catalog names may be several words, and one without a name an IPv6 address.
        whole = (text or "").lower()
        # An escape runs into the name after it, as in a redirect's `?next=https%3A%2F%2Fhost`.
        unescaped = re.sub(r"\\[nrt]", " ", unquote(unquote(whole)))
        names = {whole, *re.findall(_HOST_NAME, whole), *re.findall(_HOST_NAME, unescaped)}
        return None if any(name in exact or name.endswith(domains) for name in names) else text

    return public
