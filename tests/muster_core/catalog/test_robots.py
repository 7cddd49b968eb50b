import pytest
from hypothesis import given
from hypothesis import strategies as st

from muster_core.catalog.robots import MAX_RULES_LENGTH, forbids, robots_origin, rules_for_us


@pytest.mark.parametrize(
    "text, forbidden",
    [
        ("User-agent: MusterProbe\nDisallow: /", True),
        ("user-agent: musterprobe/0.1 # them\r\n\r\ndisallow: /mcp\r\n", True),
        ("User-agent: MusterProbe\nUser-agent: Other\nDisallow: /*/v1$", True),
        ("User-agent: *\nDisallow: /", False),
        ("User-agent: Probe\nDisallow: /", False),
        ("User-agent: MusterProbe\nDisallow:", False),
        ("User-agent: MusterProbe\nDisallow: /admin", False),
        ("User-agent: MusterProbe\nDisallow: /\nAllow: /mcp", False),
        ("User-agent: MusterProbe\nAllow: /x\nUser-agent: Other\nDisallow: /", False),
        ("<html>User-agent: MusterProbe is welcome</html>", False),
    ],
)
def test_only_a_group_that_names_us_opts_out(text, forbidden):
    assert forbids(rules_for_us(text), "https://example.test/mcp/v1") is forbidden


def test_the_origin_has_no_secret():
    assert robots_origin("https://user:pass@example.test:8443/mcp?key=1") == "https://example.test:8443"


def test_late_and_long_rules_count():
    long = "/" + "x" * 900
    lines = [f"Disallow: /private/{n}" for n in range(2000)] + ["Disallow: /mcp", f"Disallow: {long}"]
    rules = rules_for_us("\n".join(["User-agent: MusterProbe", *lines]))
    assert [forbids(rules, f"https://a.test{path}") for path in ("/mcp", long, "/open")] == [
        True,
        True,
        False,
    ]


def test_more_rules_than_can_be_kept_forbid_everything():
    rules = rules_for_us("User-agent: MusterProbe\n" + "".join(f"Allow: /{n}\n" for n in range(20_000)))
    assert len(rules) <= MAX_RULES_LENGTH and forbids(rules, "https://example.test/mcp")


@given(
    st.lists(st.lists(st.sampled_from([*"/*$%[]?#:\\\x00\u2100", "//", "%2F", "http://", "a"])).map("".join))
)
def test_no_rule_raises(paths):
    text = "User-agent: MusterProbe\n" + "".join(f"Disallow: {path}\n" for path in paths)
    assert forbids(rules_for_us(text), "https://example.test/a%zz/[?]") in (True, False)
