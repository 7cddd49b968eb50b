"""Finds servers by the words in their names, descriptions and tools, with SQLite's full-text search (FTS5).

The index lives in memory and outlasts each version of the figures, so new figures cost only the servers
whose texts have changed. A text passes the privacy rule before it is indexed, so a withheld word cannot be
found by guessing it. A word counts once in each column, however often it is written, and BM25 makes it worth
less the more other words the server has. So neither repeating a keyword nor listing many of them pays.
"""

import json
import re
import sqlite3
import threading
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from itertools import count, filterfalse, islice
from typing import NamedTuple

from more_itertools import chunked

from analytics.privacy.rule import MARK, Rule
from analytics.tool_diffs import Tools, read_tools, stored_lists
from muster_core.store.client import Store

_TABLE = "CREATE VIRTUAL TABLE words USING fts5(about, tool_names, tool_texts, tokenize = 'porter unicode61')"
_SCORES = "SELECT rowid, -bm25(words, 1.5, 0.8, 0.3) AS score FROM words WHERE words MATCH ?"
# Python lets other threads run after each row that it fetches, so one row is much faster beside a busy one.
_IN_ONE_ROW = "SELECT json_group_array(rowid), json_group_array(CAST(1e9 * score AS INT) + 1) FROM ({})"
_MOST_PARTIAL, _MOST_TERMS, _LONG_WORD = 200, 12, 8
_MOST_TOOLS, _MOST_LETTERS = 500, 2000
_SERVERS_A_STEP = 100

# Chinese and Japanese put no spaces between words, so each pair of their characters counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(r"[^\W_]+")
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_FILLERS = frozenset(
    "a an and any are as at be by can do does for from how i in into is it its me my of on or s some that "  # noqa: SIM905
    "the this to what which with you your mcp server servers tool tools".split()
)


class Source(NamedTuple):
    """Holds the texts that say what an endpoint is, and the key of its stored list of tools."""

    about: tuple[str, ...]
    tool_hash: str


class _Indexed(NamedTuple):
    source: Source
    row: int
    digest: int
    """The hash of the row's words."""


def _words(text: str) -> list[str]:
    if not text.isascii():
        text = _UNSPACED_RUN.sub(_in_pairs, unicodedata.normalize("NFKC", text))
    return _WORD.findall(text.lower())


def _in_pairs(run: re.Match[str]) -> str:
    return f" {' '.join(run[0][at : at + 2] for at in range(max(1, len(run[0]) - 1)))} "


def _column(texts: Iterable[str], most: int, *, humps: bool) -> str:
    """Return the first `most` different words of each text, without repeating any.

    With `humps`, a word such as `getIssue` also gives `get` and `issue`.
    """
    words: dict[str, None] = {}
    for whole in texts:
        text = whole.replace(MARK, " ")[:_MOST_LETTERS]
        found = _words(f"{text} {_HUMP.sub(' ', text)}" if humps else text)
        words |= dict.fromkeys(islice(filterfalse(_FILLERS.__contains__, dict.fromkeys(found)), most))
    return " ".join(words)


def _columns(about: Iterable[str], tools: Tools, rule: Rule) -> tuple[str, str, str]:
    """Return the columns of an endpoint's row. The names that `rule` withholds are already out of `tools`."""
    some = [*islice(tools.values(), _MOST_TOOLS)]
    names, titles, descriptions = (
        [text for tool in some if isinstance(text := tool.get(field), str)]
        for field in ("name", "title", "description")
    )
    return (
        _column(filter(None, map(rule.public, about)), 40, humps=True),
        _column(names + titles, 8, humps=True),
        _column(descriptions, 80, humps=False),
    )


def _terms(query: str) -> list[str]:
    """Return an FTS5 expression for each word of a query. Quoting keeps a word from being read as syntax.

    A long word also matches as the start of another, so that `postgres` finds `PostgreSQL`.
    """
    words = dict.fromkeys(word for word in _words(query) if word not in _FILLERS)
    return [
        f'("{word}" OR "{word}"*)' if len(word) >= _LONG_WORD else f'"{word}"'
        for word in islice(words, _MOST_TERMS)
    ]


class TextIndex:
    """Holds the words of every endpoint that the site may show. Any thread may search or update it."""

    def __init__(self) -> None:
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        self._database.execute(_TABLE)
        self._reading, self._updating = threading.Lock(), threading.Lock()
        self._indexed: dict[str, _Indexed] = {}
        self._urls: dict[int, str] = {}
        self._rows = count()
        self._sources: Mapping[str, Source] | None = None
        self._rule: int | None = None
        """The digest of the privacy rule that every row has passed, or None while the rows are being made."""

    def update(
        self,
        sources: Mapping[str, Source],
        store: Store,
        rule: Rule,
        most: int | None = None,
        pause: Callable[[], None] | None = None,
    ) -> None:
        """Bring the index up to date with each URL's texts.

        `store` must apply `rule` to its rows. With `most`, nothing is done if more endpoints than that would
        have to be read, or if a long update is under way. `pause` is called before each step of the work.
        """
        is_done = sources is self._sources and rule.digest == self._rule
        if is_done or not self._updating.acquire(blocking=most is None or len(sources) <= most):
            return
        try:
            known = self._indexed if rule.digest == self._rule else {}
            due = [url for url, source in sources.items() if url not in known or known[url].source != source]
            if most is not None and len(due) > most:
                return
            self._sources = None
            with self._reading, self._database:
                if rule.digest != self._rule:
                    self._rule = None
                for url in self._indexed.keys() - sources.keys():
                    self._remove(url)
            for urls in chunked(due, _SERVERS_A_STEP):
                if pause:
                    pause()
                self._index({url: sources[url] for url in urls}, store, rule)
            self._sources, self._rule = sources, rule.digest
        finally:
            self._updating.release()

    def scores(self, query: str, rule: Rule, *, every_word: bool = True) -> dict[str, float] | None:
        """Return how well each matching URL fits the query. Without `every_word`, return only the best.

        Return None if the index has yet to be made under this privacy rule.
        """
        terms = _terms(query)
        with self._reading:
            if rule.digest != self._rule:
                return None
            if len(terms) < (1 if every_word else 2):
                return {}
            limit = "LIMIT -1" if every_word else f"ORDER BY score DESC LIMIT {_MOST_PARTIAL}"
            match = (" AND " if every_word else " OR ").join(terms)
            found = self._database.execute(_IN_ONE_ROW.format(f"{_SCORES} {limit}"), [match]).fetchone()
            rows, scores = map(json.loads, found)
            return dict(zip(map(self._urls.__getitem__, rows), scores, strict=True))

    def _index(self, sources: dict[str, Source], store: Store, rule: Rule) -> None:
        hashes = {source.tool_hash for source in sources.values()} - {""}
        lists = {key: read_tools(text) for key, text in stored_lists(store, hashes).items()} if hashes else {}
        rows = {
            url: _columns(each.about, lists.get(each.tool_hash) or {}, rule) for url, each in sources.items()
        }
        with self._reading, self._database:
            for url, columns in rows.items():
                old = self._indexed.get(url)
                if old and old.digest == hash(columns):
                    row = old.row
                else:
                    self._remove(url)
                    self._urls[row := next(self._rows)] = url
                    self._database.execute(
                        "INSERT INTO words (rowid, about, tool_names, tool_texts) VALUES (?, ?, ?, ?)",
                        (row, *columns),
                    )
                self._indexed[url] = _Indexed(sources[url], row, hash(columns))

    def _remove(self, url: str) -> None:
        if old := self._indexed.pop(url, None):
            self._database.execute("DELETE FROM words WHERE rowid = ?", [old.row])
            del self._urls[old.row]
