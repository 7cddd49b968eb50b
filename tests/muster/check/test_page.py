import re
from pathlib import Path

from muster.check.conformance.rules import NAMES
from workers.explain.diagnosis import KNOWN_MISTAKES

PAGE = (Path(__file__).parents[3] / "docs/reference/check.md").read_text(encoding="utf-8")


def rows_under(heading):
    section = PAGE.partition(f"\n## {heading}\n")[2].partition("\n#")[0]
    return re.findall(r"^\| `(\w+)`", section, flags=re.MULTILINE)


def test_the_page_lists_each_diagnosis_and_rule_in_order():
    assert (rows_under("Diagnosis"), rows_under("Conformance")) == (list(KNOWN_MISTAKES), NAMES)
