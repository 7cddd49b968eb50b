"""Removes the names of private and opted-out servers from every text column of an exported table.

ClickHouse writes the files, but the test for such names is written in Python. So the table's distinct texts
are read and tested first, and the query that writes the file then replaces the texts that failed.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from clickhouse_connect.driver.binding import format_str

from analytics.privacy.rule import Rule
from analytics.privacy.withholding import WITHHELD_REASON, with_functions
from muster_core.store.client import Store

# Each block first drops its own repeats, which is far cheaper than one row for every cell.
_TEXTS = """
SELECT cityHash64(text), toValidUTF8(text) FROM (
    SELECT arrayJoin(texts) AS text
    FROM (SELECT arrayConcat({texts}) AS texts FROM (\n{query}) AS t GROUP BY blockNumber())
    GROUP BY text
)
SETTINGS max_threads = 1, max_bytes_before_external_group_by = 67108864
"""
_CAUGHT = """
CREATE OR REPLACE TEMPORARY TABLE caught (digest UInt64, names_hidden Bool, cleaned String) ENGINE = Memory
"""
_MOST_REMEMBERED = 1_000_000
_NAMING = "(SELECT digest FROM caught WHERE names_hidden)"
_CLEANED = "assumeNotNull((SELECT (groupArray(digest), groupArray(cleaned)) FROM caught))"


class Screen:
    """Rewrites the export's queries so that their results name no server that is private or has opted out."""

    def __init__(self, session: Store, rule: Rule) -> None:
        self._session = session
        self._rule = rule
        # The digests of texts that have passed. Most texts recur in many tables and days.
        self._passed: set[int] = set()

    def applied(
        self, query: str, types: dict[str, str], prose: tuple[str, ...], parameters: dict[str, Any]
    ) -> str:
        """Wrap `query` in SQL that replaces each text which names a private or opted-out server.

        The new query is valid only until the next call. `types` has each column's ClickHouse type. Most such
        texts become opaque ids, but the columns named in `prose` hold free text, which is left out instead.
        """
        texts = {name: _texts(f"t.`{name}`", kind) for name, kind in types.items() if "String" in kind}
        if self._rule.is_empty or not texts:
            return query
        distinct = with_functions(_TEXTS.format(texts=", ".join(texts.values()), query=query))
        if not (caught := list(self._caught(self._session.stream(distinct, **parameters)))):
            return query
        self._session.execute(_CAUGHT)
        self._session.insert("caught", caught)
        replaced = (
            f"CAST({_replaced(name, types[name], name in prose)}, {format_str(types[name])}) AS `{name}`"
            for name in texts
        )
        return f"SELECT * REPLACE ({', '.join(replaced)}) FROM (\n{query}) AS t"

    def _caught(self, texts: Iterable[Sequence[Any]]) -> Iterator[dict[str, Any]]:
        """Yield a row for each text that may not be published as it is, since it names a hidden server.

        A server is hidden if it is private or has opted out. The rows fill the temporary table `caught`, in
        which the export's query looks up the texts to replace.
        """
        rule = self._rule
        for digest, text in texts:
            if digest in self._passed:
                continue
            if rule.public(text) is None:
                yield {"digest": digest, "names_hidden": rule.names_hidden(text), "cleaned": rule.clean(text)}
            elif len(self._passed) < _MOST_REMEMBERED:
                self._passed.add(digest)


def _texts(value: str, kind: str) -> str:
    """Return the SQL aggregate that collects the distinct texts of a column."""
    if kind.startswith("Array"):
        return f"groupUniqArrayArray(CAST({value}, 'Array(String)'))"
    return f"groupUniqArray({'toJSONString' if kind.startswith('Map') else 'toString'}({value}))"


def _replaced(name: str, kind: str, is_prose: bool) -> str:
    """Return the SQL that selects a column and replaces any text that names a private or opted-out server.

    Most such texts become opaque ids, so that rows can still be grouped and counted.
    """
    value = f"t.`{name}`"
    digest = f"cityHash64(ifNull(toString({value}), ''))"
    if kind.startswith("Array"):
        return f"arrayMap(item -> if(cityHash64(toString(item)) IN {_NAMING}, opaque(item), item), {value})"
    if kind.startswith("Map"):
        return f"mapFilter((key, item) -> cityHash64(toJSONString({value})) NOT IN {_NAMING}, {value})"
    if is_prose:
        stand_in = format_str(WITHHELD_REASON) if name.endswith("reason") else "NULL"
        return f"if({digest} IN (SELECT digest FROM caught), {stand_in}, {value})"
    stand_ins = {
        "url": f"opaque_url({value})",
        "tools": f"transform({digest}, {_CLEANED}.1, {_CLEANED}.2, '')",
    }
    return f"if({digest} IN {_NAMING}, {stand_ins.get(name, f'opaque({value})')}, {value})"
