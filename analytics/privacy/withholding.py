"""Builds the SQL that keeps the names and texts of private and opted-out servers from being published.

The export replaces names with opaque ids, so that readers can still reproduce the totals. The site leaves the
names out. Mentions of such a server in other servers' texts are the job of `rule.py`.
"""

from datetime import date
from typing import Any

from clickhouse_connect.driver.binding import format_str

from analytics.privacy.logins import REPLY_FIELDS, USED_LOGIN
from analytics.privacy.reading import WITHHELD_URLS, read_rule
from analytics.privacy.rule import Listed, Rule
from muster_core.records.check import FIELDS
from muster_core.records.fields import Export, Field
from muster_core.store.client import Store, sql

# Words of the protocol itself, which name nobody.
COMMON_WORD = (
    r"^(|\d{4}-\d\d-\d\d|none|unknown|public|private|own-domain|io\.modelcontextprotocol/[a-z-]+"
    r"|tools|prompts|resources|logging|completions|tasks|extensions|experimental)$"
)
WITHHELD = "withheld"
"""Stands in the census for a value that could name a hidden endpoint."""
WITHHELD_REASON = "Withheld, since it names a server that opted out"

_CENSUS = "SELECT * EXCEPT day FROM census WHERE day = {day:Date}"
_FORMER_NAMES = """
SELECT DISTINCT url, host, provider, '' FROM day_verdicts
WHERE url IN (SELECT name FROM hidden WHERE kind = 'url')
"""
_STAND_INS = {"URL": "opaque_url", "ID": "opaque", "WORD": "public_word", "DAY": "toStartOfDay"}


def _applied(function: str, field: Field) -> str:
    value = f"t.{field.name}"
    return f"arrayMap(item -> {function}(item), {value})" if field.is_list else f"{function}({value})"


def _public_field(field: Field) -> str:
    """Return the SQL that selects one field of a check for publication.

    For a private or opted-out server, the SQL gives an opaque id or an empty value in place of a field that
    could identify the server.
    """
    value = f"t.{field.name}"
    hidden = "t.url IN hidden_urls" + f" OR {USED_LOGIN}" * (field.name in REPLY_FIELDS)
    stand_in = f"defaultValueOfArgumentType({value})"
    if field.export and (function := _STAND_INS.get(field.export.name)):
        stand_in = _applied(function, field)
    if field.export is Export.WORD:
        value = _applied("unless_hidden", field)
    return value if field.export is Export.AS_IS else f"if({hidden}, {stand_in}, {value})"


_EXPORTED = [field for field in FIELDS if field.export not in (None, Export.NEVER)]
_WORDS = [field for field in FIELDS if field.export is Export.WORD and field.carry]
WORD_DIMENSIONS = [field.dimension.name for field in _WORDS if field.dimension]
"""These dimensions of the census have values that a server words itself."""
_PARTS = {
    "common_word": format_str(COMMON_WORD),
    "word_dimensions": ", ".join(map(format_str, WORD_DIMENSIONS)),
    "word_arrays": ", ".join(word.name if word.is_list else f"[ifNull({word.name}, '')]" for word in _WORDS),
    "public_fields": ", ".join(f"{_public_field(field)} AS {field.name}" for field in _EXPORTED),
    "public_census_fields": ", ".join(
        f"{_public_field(one)} AS {one.name}" for one in _EXPORTED if one.carry
    ),
}


def find_hidden(session: Store) -> Rule:
    """Fill the temporary table `hidden` with the names of the servers that are private or have opted out.

    Return the filter that finds those names in free text.
    """
    session.execute(sql(__package__, "hide", **_PARTS))
    return read_rule(session, more=[Listed(*row) for row in session.stream(_FORMER_NAMES)])


def public_query(package: str, name: str, **parts: str) -> str:
    """Load a query from a `.sql` file, and fill in the shared SQL that hides private and opted-out servers.

    For example, `$public_fields` becomes a check's columns as they may be published. Pass the result through
    `with_functions`, which defines the functions that those columns call.
    """
    return sql(package, name, **_PARTS, **parts)


def with_functions(query: str) -> str:
    """Prefix a query with the SQL functions that replace a hidden server's names with opaque ids.

    The functions are in `opaque.sql`. They need the temporary table that `find_hidden` makes.
    """
    return public_query(__package__, "opaque") + query


def find_real_names(session: Store) -> None:
    """Fill the temporary table `real_names`, which maps the export's opaque ids to the names they hide."""
    query = with_functions(sql(__package__, "real_names"))
    session.execute(f"CREATE OR REPLACE TEMPORARY TABLE real_names ENGINE = Memory AS\n{query}")


def public_census(store: Store, day: date, rule: Rule, hidden: str) -> list[dict[str, Any]]:
    """Return a day's counts of what servers support, in a form that may be published.

    Each counted value that could identify a private or opted-out server is replaced with `WITHHELD`.
    """
    rows = hide_words(store.rows(_CENSUS, day=day), withheld_words(store, day, rule, hidden))
    rows.sort(key=lambda row: (row["dimension"], -row["endpoints"], row["value"]))
    return [rule.clean(row) for row in rows]


def hide_words(rows: list[dict[str, Any]], words: set[str]) -> list[dict[str, Any]]:
    """Return the rows with `WITHHELD` in place of each `value` that is one of the withheld `words`.

    Muster's own values, such as the outcome `up`, stay. They name nobody, even if a server says them too.
    """
    return [
        row | {"value": WITHHELD} if row["dimension"] in WORD_DIMENSIONS and row["value"] in words else row
        for row in rows
    ]


def withheld_words(store: Store, day: date, rule: Rule, hidden: str = WITHHELD_URLS) -> set[str]:
    """Return the values in a day's statistics that could identify a private or opted-out server.

    A value, such as the name of an extension, does so if it names such a server or if no other server uses
    it.
    """
    words = store.stream(public_query(__package__, "withheld_words"), day=day, hidden=hidden)
    return {word for word, only_hidden in words if only_hidden or rule.names_hidden(word)}
