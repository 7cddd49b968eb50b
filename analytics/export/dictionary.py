"""Writes the README in each day's folder, which explains the day's files and columns to people."""

from analytics.export.folder import PACKAGE, VIEWS, Package, Resource
from analytics.report.wording import ERAS_EXPLAINED

_CONVENTIONS = f"""\
Muster checks each endpoint, which is one URL of an MCP server, in rounds. The result of a round for an
endpoint is its verdict: pass, fail or unmeasured. The outcome `gated` (needs a login) passes, and `degraded`
(answers, but cannot be used) fails. Uptime is the share of passes among the passes and fails of 30 days,
each weighted by the length of its round. A band is a range of uptime. A round is discounted, and so counts
for no server, when the fault was probably Muster's own. {ERAS_EXPLAINED}

- Some servers have shorter rounds than others, and a server's rounds can change in length. To work out
  uptime, add up `seconds` in `verdicts`, or `passed_seconds` and `failed_seconds` in `uptime_daily`.
- Times are UTC, and shares run from 0 to 1. A null means that Muster did not learn the value. It never means
  0 or false.
- A server whose login is broken still passes. `bands` counts such endpoints in `login_broken`, among those
  that are `gated`, and `census_endpoints` names the clients that cannot log in.
- In CSV files, a null is an empty cell, and arrays and maps are JSON. Text that a spreadsheet would run or
  change starts with an apostrophe, as in `'1-5` and `'2025-06-18`. To get the exact text, remove one leading
  apostrophe or read the Parquet file.
- `masked-…` replaces a secret in a URL. `opaque-…` replaces the name of a server that opted out or is
  private. Such rows still count in the totals.
- Each list of tools is stored once, with the first day that refers to it. To find a list, look for its hash
  in `tool_lists.parquet` of this day and then of earlier days. The export's `index.json` has their paths.
- To read all days as one set of tables, run `{VIEWS}` in DuckDB. That file is beside `index.json`.
- `{PACKAGE}` has each file's checksum."""


def dictionary(package: Package) -> str:
    day = package.muster
    parts = [
        f"# {package.title}",
        "To quote a figure, give this citation and the address from which you got the files:",
        f"> {day.citation}",
        "The data ID changes only if the day's figures do. If you hold a citation with another data ID, "
        f"`muster.replaces` in `{PACKAGE}` says which earlier revision had it.",
        _licence(package),
        _CONVENTIONS,
        *(_table(name, files) for name, files in package.tables.items()),
    ]
    return "\n\n".join(parts) + "\n"


def _licence(package: Package) -> str:
    if not package.licenses:
        return "**No licence is stated.** Ask the publisher before you reuse or share this data."
    (licence,) = package.licenses[0].values()
    return f"**Licence:** `{licence}`. Tool definitions are the words of each server's authors."


def _table(name: str, files: list[Resource]) -> str:
    paths = ", ".join(f"`{file.path}`" for file in files)
    lines = [
        f"## {name}",
        "",
        f"{files[0].description}: {paths}.",
        "",
        "| Column | Type | Meaning |",
        "|---|---|---|",
    ]
    for field in files[0].schema["fields"]:
        meaning = field["description"].replace("|", r"\|")
        lines.append(f"| `{field['name']}` | {field['type']} | {meaning} |")
    return "\n".join(lines)
