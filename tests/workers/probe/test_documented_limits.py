from pathlib import Path

from workers.probe import EXCERPT_BYTES
from workers.probe.steps import limits


def test_the_page_gives_each_limit():
    page = (Path(__file__).parents[3] / "docs/reference/probe.md").read_text(encoding="utf-8")
    rows = [line.split("|")[2].strip() for line in page.partition("## Limits")[2].splitlines() if "|" in line]
    sizes = {"MiB": 2**20, "KiB": 2**10, "": 1}
    figures = [
        int(n.replace(",", "")) * sizes[unit] for n, _, unit in (row.partition(" ") for row in rows[2:])
    ]
    assert figures == [value for name, value in vars(limits).items() if name.isupper()]


def test_the_pages_say_how_much_of_a_body_is_kept():
    docs, size = Path(__file__).parents[3] / "docs/reference", f"{EXCERPT_BYTES // 2**10} KiB"
    assert f"the first {size} of its body" in (docs / "check.md").read_text(encoding="utf-8")
    assert f"whose list is over {size}" in (docs / "probe.md").read_text(encoding="utf-8")
