import re
from pathlib import Path

from muster_core.records.reasons import FINDINGS, OUTCOMES, REASONS


def test_the_page_lists_every_code_as_it_is_defined():
    page = (Path(__file__).parents[3] / "docs/reference/outcomes.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(\w+)` \| (.*) \|$", page, flags=re.MULTILINE)
    defined = [
        *OUTCOMES.items(),
        *((code, " | ".join(fields)) for code, fields in [*REASONS.items(), *FINDINGS.items()]),
    ]
    assert rows == defined
