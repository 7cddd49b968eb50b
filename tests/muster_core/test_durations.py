"""Lengths of time are read as people write them."""

import pytest

from muster_core.durations import in_short, in_words, parse_duration
from muster_core.errors import BadInput

WRITTEN = {
    "30s": 30,
    "5m": 300,
    "1h": 3600,
    "800ms": 0.8,
    "1.5s": 1.5,
    "1,5 s": 1.5,
    ".5h": 1800,
    "1h30m": 5400,
    " 1 Hour\xa030 mins ": 5400,
    "2d": 172800,
    "1w": 604800,
}
WRONG = ["", "30", "0s", "-5s", "5x", "s", "1h 30", "5s 5s", "1,500ms", "1e3s", "99999999w", "9" * 500 + "s"]


@pytest.mark.parametrize(("text", "seconds"), WRITTEN.items())
def test_a_duration_is_read_and_can_be_written_back(text, seconds):
    assert parse_duration(text).total_seconds() == seconds
    assert parse_duration(in_short(seconds)) == parse_duration(in_words(seconds)) == parse_duration(text)


@pytest.mark.parametrize("text", WRONG)
def test_anything_else_is_refused(text):
    with pytest.raises(BadInput):
        parse_duration(text)


def test_a_duration_is_written_in_its_largest_units():
    assert [in_words(each) for each in (0, 15, 5400)] == ["0 seconds", "15 seconds", "1 hour 30 minutes"]
    assert [in_short(each) for each in (0.8, 30, 90)] == ["800ms", "30s", "1m30s"]
