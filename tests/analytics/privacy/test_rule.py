import html
import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analytics.privacy.rule import Listed, Rule

RULE = Rule(
    [
        Listed("https://mcp.shy.com/mcp", "mcp.shy.com", "shy.com", "com.quiet/server"),
        Listed("https://xn--bcher-kva.example/", "xn--bcher-kva.example", "Acme", "books"),
        Listed("https://hub.example/team/a", "hub.example", "hub.example", "a"),
        Listed("http://search/mcp", "search", "search", "search"),
        Listed("http://localhost:8123/mcp", "localhost", "localhost", "mine"),
        Listed("http://[fd00::7]/mcp", "fd00::7", "fd00::7", "six"),
    ],
    [Listed("https://hub.example/team/a/open", "hub.example", "hub.example", "open")],
)
ESCAPES = [
    lambda text: "".join(f"%{byte:02X}" for byte in text.encode()),
    lambda text: "".join(f"\\u{ord(letter):04x}" for letter in text),
    lambda text: "".join(f"\\x{byte:02x}" for byte in text.encode()),
    lambda text: "".join(f"&#{ord(letter)};" for letter in text),
    lambda text: json.dumps(f"\n{text}").replace("/", "\\/"),
    lambda text: quote(text, safe=""),
    html.escape,
]
NAMING = [
    "https://LOGIN.Shy.com.",
    "fetch_shy.com",
    "请访问shy.com获取",
    "\uff53\uff48\uff59\u3002com",
    "sh\u00ady.com",
    "mcp.shy.com.cdn.example.net",
    "BÜCHER.example",
    "xn--bcher-kva.example",
    "https://hub.example/team/a?x=1",
    "com.quiet/server",
    "http://search/",
    "localhost:8123",
    "[fd00::7]:443",
]


@pytest.mark.parametrize("name", NAMING)
@given(escapes=st.lists(st.sampled_from(ESCAPES), max_size=2))
def test_a_name_is_found_behind_any_escapes(name, escapes):
    for escape in escapes:
        name = escape(name)
    assert RULE.public(f"see {name} now") is None
    cleaned = RULE.clean(f"see {name} now")
    assert cleaned.startswith("see ") and cleaned.endswith(" now") and "[withheld]" in cleaned


@pytest.mark.parametrize(
    "text",
    [
        "not-shy.com shy.community shy.com.au acme.org",
        "hub.example https://hub.example/team/a/open https://hub.example/team/ab",
        "search the books at http://localhost:3000",
        "&#" + "9" * 5000 + "\\" * 5000,
    ],
    ids=["look-alikes", "shared host", "ordinary words", "long escapes"],
)
def test_what_names_nobody_stays(text):
    assert RULE.public(text) == RULE.clean(text) == text


def test_a_provider_s_label_counts_in_an_error_but_not_in_a_tool():
    assert RULE.public("ACME asked us to stop") is None
    assert RULE.clean("Works with Acme") == "Works with Acme"


def test_json_stays_json_and_loses_one_word():
    tools = [{"name": "a", "description": 'Ask\n"shy.com" first', "shy.com": 1}, {"name": "b"}]
    assert json.loads(RULE.clean(json.dumps(tools))) == [
        {"name": "a", "description": 'Ask\n"[withheld]" first', "[withheld]": 1},
        {"name": "b"},
    ]
