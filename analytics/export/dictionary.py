"""The data dictionary that lies beside a day's package, and says the same to people."""

from analytics.export.folder import PACKAGE, VIEWS, Package, Resource

_CONVENTIONS = f"""\
- Times are UTC, and shares run from 0 to 1. A null means "not learned", never 0 or false.
- In CSV a null is an empty cell, and arrays and maps are JSON. An apostrophe stands before text that a
  spreadsheet would run or change, as in `'1-5` and `'2025-06-18`. Take one leading apostrophe off, or read
  the Parquet file.
- `masked-…` stands for a secret in a URL, and `opaque-…` for a withheld name. Such rows count in the totals.
- Each tool list is stored once, in the first day that refers to it. Look a hash up in `tool_lists.parquet`
  of this day and of the earlier ones, whose paths are in the export's `index.json`.
- `{VIEWS}`, beside that index, has DuckDB read all days as one set of tables.
- `{PACKAGE}` has each file's checksum."""


def dictionary(package: Package) -> str:
    day = package.muster
    parts = [
        f"# {package.title}",
        f"Measured with Muster, by method {day.method_version}. To quote a figure, say that it is of "
        f"{day.day}, revision {day.revision}.",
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
