"""Reads a list of servers from a file or a pipe. The format is detected from the content, not the name."""

import gzip
import io
import os
import re
import sys
import zlib
from contextlib import nullcontext, suppress
from pathlib import Path

from dispatcher.catalog.files.client_configs import ConfiguredServer, read_config
from dispatcher.catalog.files.config_listings import add_servers
from dispatcher.catalog.files.lines import read_lines
from dispatcher.catalog.sources.source import Source
from muster_core.catalog.masking import mask_url
from muster_core.errors import BadInput
from muster_core.text import printable

PIPE = "-"
MAX_BYTES = 256 * 2**20
MAX_LINES = 5_000_000
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_GZIP = b"\x1f\x8b"
_ZIP = b"PK\x03\x04"
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
# Lines are split with this pattern because str.splitlines also splits at U+2028, which a name may hold, and
# io.StringIO needs four bytes for each character.
_LINE = re.compile(r"[^\r\n]+\r?\n?|\r\n?|\n")
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_JSON = re.compile(r'\s*(?:\{\s*["}]|\[\s*[\[\]{"])')


def file_name(given: str) -> str:
    """Return the catalog's name for a file, which is its absolute path with links resolved."""
    return given if given == PIPE else printable(os.path.realpath(os.path.expanduser(given)))  # noqa: PTH111


def read_file(given: str) -> Source:
    path = Path(os.path.expanduser(given))  # noqa: PTH111 (Path's raises for an unknown user)
    regular = os.path.isfile(path)  # noqa: PTH113 (Path's raises for a folder that is locked)
    piped = given == PIPE or not regular or path.parent in (Path("/dev"), Path("/dev/fd"))
    return _read(Source(PIPE, "pipe") if piped else Source(file_name(given), "file"), _content(given, path))


def read_client_config(given: str) -> list[ConfiguredServer] | None:
    """Return all servers in a client's config file, local ones included, or None for another kind of file."""
    path = Path(os.path.expanduser(given))  # noqa: PTH111
    content = _content(given, path)
    if content.startswith((_ZIP, _OLD_OFFICE)):
        return None
    return read_config(_decoded(Source(file_name(given), "file"), content), path)


def piped_urls() -> list[str]:
    """Return the URLs on standard input, or an empty list if the input is blank or is a terminal.

    Raises `BadInput` if any line is wrong, so that a command never acts on part of a list.
    """
    content = b"" if sys.stdin.isatty() else _content(PIPE, Path())
    if not content.strip():
        return []
    source = _read(Source(PIPE, "pipe", verbatim=True), content)
    if source.problems:
        raise BadInput(f"Nothing was changed. In standard input, {source.problems[0]}.")
    if not source.entries:
        raise BadInput("Nothing was changed. There is no URL in standard input: give one URL on each line.")
    return list(source.urls)


def _read(source: Source, content: bytes) -> Source:
    """Detect the format of `content`, add the servers that it names to `source`, and return `source`."""
    if content.startswith(_OLD_OFFICE):
        raise BadInput(
            f"{source.title} is an old Office file, such as .xls, or has a password. "
            "Save it as .xlsx without a password, or as CSV."
        )
    if content.startswith(_ZIP):
        # Imported here, since openpyxl takes a third of a second to load.
        from dispatcher.catalog.files.workbooks import read_workbook

        read_workbook(source, content, MAX_BYTES, MAX_LINES)
        return source
    text = _decoded(source, content)
    del content
    own = source.kind == "file"
    if (
        servers := read_config(text, Path(source.name) if own else None, os.environ if own else {})
    ) is not None:
        add_servers(source, servers)
    elif _JSON.match(text):
        _read_saved_reply(source, text)
    elif max(text.count("\n"), text.count("\r")) > MAX_LINES:
        raise BadInput(
            f"There are more than {MAX_LINES:,} lines in {source.title}. Split it into several files."
        )
    else:
        lines = _LINE.findall(text)
        del text
        read_lines(source, lines)
    return source


def _decoded(source: Source, content: bytes) -> str:
    # The detector takes 28 MB, and plain UTF-8 does not need it.
    if not _CONTROL_BYTE.search(content):
        with suppress(UnicodeDecodeError):
            return content.decode("utf-8-sig")
    import chardet

    # Limit the encodings and read the whole file. Otherwise the detector misreads short files, and misses
    # accents near the end of long ones.
    encoding = chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=MAX_BYTES)["encoding"]
    with suppress(UnicodeDecodeError):
        if encoding:
            return content.decode(encoding)
    raise BadInput(
        f"Cannot read {source.title}: it is neither an .xlsx workbook nor whole text in UTF-8, UTF-16 or "
        "Windows-1252. Save it as UTF-8 text (in a spreadsheet: CSV UTF-8)."
    )


def _content(given: str, path: Path) -> bytes:
    """Return the bytes of a file or of standard input, unpacked if they are gzipped."""
    shown = "standard input" if given == PIPE else printable(mask_url(given))
    try:
        with nullcontext(sys.stdin.buffer) if given == PIPE else path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if content.startswith(_GZIP) and len(content) <= MAX_BYTES:
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_BYTES + 1)
    except FileNotFoundError:
        raise BadInput(
            f"There is no file {shown}. Check the path. A source is a file with one URL a line, a table "
            "with a url column, - for standard input, `registry`, or a registry's URL."
        ) from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise BadInput(f"Cannot unpack {shown}: it is damaged or cut short. Save it again.") from None
    except OSError as error:
        raise BadInput(f"Cannot read {shown}: {error.strerror}. Name a file that you can read.") from None
    if len(content) > MAX_BYTES:
        raise BadInput(f"There is more than {MAX_BYTES >> 20} MiB in {shown}. Split it into several files.")
    return content


def _read_saved_reply(source: Source, text: str) -> None:
    """Add the servers in a saved registry response, or in a `server.json`, to `source`."""
    # Imported here, since it loads the store's client, which other kinds of list do not need.
    from dispatcher.catalog.sources.replies import NotAReply, as_reply, read_reply

    try:
        cursor = read_reply(source, as_reply(text))
    except NotAReply as error:
        raise BadInput(
            f"The JSON in {source.title} is not a registry's reply: {error}. "
            'Give one reply, {"servers": [...]}, a client\'s config, a server.json, '
            "a list with one URL a line, or a CSV file with a url column."
        ) from None
    if cursor:
        source.note("nextCursor", "this is one page of several; add the registry's URL to get them all")
