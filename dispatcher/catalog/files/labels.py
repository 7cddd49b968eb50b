"""Reads a `labels` cell, such as `team=search; env=prod`, into labels that Prometheus accepts."""

import re

from muster_core.errors import BadInput

Labels = tuple[tuple[str, str], ...]
"""Pairs of a name and a value, sorted by name."""

MOST_LABELS = 10
LONGEST = 128
# Muster or Prometheus sets these labels. An operator's own value would be overwritten, or would misroute an
# alert.
RESERVED = (
    "listing",
    "url",
    "job",
    "instance",
    "role",
    "alertname",
    "alertstate",
    "severity",
    "le",
    "quantile",
)

_BETWEEN = re.compile(r"[,;\n]|(?<=\S)\s+(?=[^\s=,;]+\s*=)")
_QUOTED = re.compile(r"[\"'“‘]([^\"“”]*)[\"'”’]")  # noqa: RUF001
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*")


def read_labels(cell: str) -> Labels:
    """Parse a `labels` cell, or raise `BadInput`.

    The error never quotes the cell, which may hold a secret.
    """
    if len(cell) > MOST_LABELS * (2 * LONGEST + 4):
        raise BadInput(f"the cell is too long: give at most {MOST_LABELS} short labels")
    labels: dict[str, str] = {}
    for pair in filter(str.strip, _BETWEEN.split(cell)):
        name, _, value = map(str.strip, pair.partition("="))
        # People copy team="search" from Prometheus. If the quotes were kept, no alert route would match.
        if quoted := _QUOTED.fullmatch(value):
            value = quoted[1]
        if not value:
            raise BadInput("write each as name=value, such as team=search")
        if not _NAME.fullmatch(name):
            raise BadInput("a name must start with a letter, and hold only a-z, A-Z, 0-9 and _")
        if name in RESERVED:
            raise BadInput(f"the name {name} is reserved: choose another name")
        if max(len(name), len(value)) > LONGEST or not value.isprintable():
            raise BadInput(f"a name or value is longer than {LONGEST} characters, or has an invisible one")
        if labels.setdefault(name, value) != value:
            raise BadInput("one name has two values: keep only one of them")
    if len(labels) > MOST_LABELS:
        raise BadInput(f"there are more than {MOST_LABELS} labels: remove some")
    return tuple(sorted(labels.items()))


def merged_labels(one: Labels | None, other: Labels | None) -> Labels | None:
    """Combine the labels of two rows, or return None if either row's labels could not be read.

    If both rows give the same name, the value that comes first in the alphabet wins, as it does in the
    metrics.
    """
    if one is None or other is None:
        return None
    return tuple(sorted(dict(sorted(one + other, reverse=True)).items()))
