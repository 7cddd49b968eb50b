import random
import re
import string
from unittest.mock import patch

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from muster_core.catalog import masking
from muster_core.catalog.masking import Redactor, basic_credentials, mask_url


@pytest.mark.parametrize(
    ("url", "masked"),
    [
        ("https://ann:p@ss@a.test/mcp", "https://masked@a.test/mcp"),
        ("https://a.test/?apiKey=abc&region=eu", "https://a.test/?apiKey=masked&region=eu"),
        ("https://a.test/?a=1;token=x;y", "https://a.test/?a=1;token=masked"),
        ("https://a.test/?u=5f0c2a1e-77aa-4bcd-9e1f-0123456789ab", "https://a.test/?u=masked"),
        ("https://a.test/?userAuth=abc&oauth=abc", "https://a.test/?userAuth=masked&oauth=masked"),
        ("https://a.test/?config=%7B%22apiKey%22%3A%22abc%22%7D", "https://a.test/?config=masked"),
        ("https://a.test/api/mcp/s/ZjQ3YzBmOWEtNzFkMi00Yjhl==/mcp", "https://a.test/api/mcp/s/masked/mcp"),
        ("https://a.test/mcp;token=cat;v=2/sse", "https://a.test/mcp;token=masked;v=2/sse"),
        ("https://a.test/api_key=cat/mcp", "https://a.test/api_key=masked/mcp"),
        ("https://a.test/key/hunter2024/mcp", "https://a.test/key/masked/mcp"),
        ("https://a.test/fc-c41f09be77a2d6e5803b19fa6c2d4e70/v2/mcp", "https://a.test/masked/v2/mcp"),
        ("https://a.test/u/5f0c2a1e-77aa-4bcd-9e1f-0123456789ab", "https://a.test/u/masked"),
        ("https://a.test/sk-live-abcdef123456/mcp", "https://a.test/masked/mcp"),
        ("https://a.test/eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln/mcp", "https://a.test/masked/mcp"),
        ("https://x4k9q2m7v1c8z5b3n6w0r2t7y4u1j8hd.a.test:8443/", "https://masked.a.test:8443/"),
        ("https://a.test/?t=xkqzjvwpbnmfhdgt", "https://a.test/?t=masked"),
        ("https://a.test/?Xk3Pq9LmNoPq7RsTuVwXyZ12=&a=1", "https://a.test/?masked=&a=1"),
        ("https://a.test/X7K2P-9QW4M-B8N3R-T6Y5Z-H2J4L/sse", "https://a.test/masked/sse"),
        ("https://a.test/token:cat/password/hunter2pass", "https://a.test/token:masked/password/masked"),
        ("https://a.test/?sk-abcdef123", "https://a.test/?masked"),
        ("https://a.test/?next=https%3A%2F%2Fb.test%2F%3Ftoken%3D1", "https://a.test/?next=masked"),
    ],
)
def test_secrets_are_replaced(url, masked):
    assert mask_url(url) == masked


@pytest.mark.parametrize(
    "url",
    [
        "https://a.test/@scope/mcp",
        "https://a.test/mcp;auth=none?auth=required&maxTokenBudget=2000&country_code=us",
        "https://a.test/turkey-weather2/private-office365/key-vault2024/@zhangsan19900101/tools:list",
        "https://a.test/?keyword=cats&author=ann&token=",
        "https://a.test/v1.2.3-beta.4/2025-06-18/20250618T120000Z/mcp_server_20261201",
        "https://a.test/getWeatherForecastV2/Office365CalendarV2/AWSLambdaMCPServer/streamable-http",
        "https://a.test/k8s-v1beta1-i18n/sk-learn-docs/gpt-4o-mini-2024-07-18/weatherforecast2024",
        "https://a.test/token/exchange/keys/rotation/private-equity-2026/mcp;version=2",
        "https://a.test/%E5%A4%A9%E6%B0%97%E4%BA%88%E5%A0%B1%E3%82%B5%E3%83%BC%E3%83%90/mcp",
        "https://a1b2c3d4e5.execute-api.us-east-1.a.test/prod/mcp",
        "https://mcp-server-123456789012.us-central1.a.test/mcp",
    ],
)
def test_what_selects_a_server_is_kept(url):
    assert mask_url(url, b"key") == url


@pytest.mark.parametrize(
    "alphabet",
    [
        string.hexdigits[:16],
        string.ascii_lowercase + string.digits,
        string.ascii_letters + string.digits + "-_",
    ],
)
def test_random_keys_are_masked_in_a_path_and_only_once(alphabet):
    dice = random.Random(0)
    for length in range(24, 224):
        masked = mask_url(f"https://a.test/s/{''.join(dice.choices(alphabet, k=length))}/mcp", b"key")
        assert masked.startswith("https://a.test/s/masked-") and mask_url(masked, b"other") == masked


def test_with_a_key_urls_stay_apart_and_masking_twice_changes_nothing():
    masked = [mask_url(f"https://u:p@a.test/?token={token}", key) for token in "ab" for key in (b"1", b"2")]
    assert len(set(masked)) == 4
    assert [mask_url(url, b"other") for url in masked] == masked


def test_user_info_becomes_basic_credentials():
    urls = ["https://a%40b:c@a.test/", "https://a@a.test/", "https://a.test/@x", "https://masked@a.test/"]
    assert [basic_credentials(url) for url in urls] == ["YUBiOmM=", "YTo=", None, None]


@pytest.mark.parametrize(
    "echo",
    [
        "ab%2Fcd+ef%26g",
        "ab%2fcd+ef%26g",
        "ab/cd ef&g",
        "ab/cd+ef&amp;g",
        "ab%252Fcd%2Bef%2526g",
        "longusername",
    ],
)
def test_each_spelling_of_an_echo_is_redacted(echo):
    redactor = Redactor("https://longusername:x-oauth-basic@a.test/?token=ab%2Fcd+ef%26g")
    assert redactor.within({echo: [f"<{echo}>", 1]}) == {"masked": ["<masked>", 1]}


def test_a_short_secret_does_not_garble_other_words():
    assert (
        Redactor("https://a.test/?key=1&code=cat").within("1 cat in category, key=1")
        == "1 masked in category, key=masked"
    )


@given(st.integers(0, 30), st.integers(1, 5), st.integers(0, 80))
def test_no_cut_leaves_part_of_a_secret(before, repeats, length):
    secret = "QWERTYUIOP123456"
    text = Redactor(f"https://a.test/?token={secret}").shorten("." * before + secret * repeats, length)
    assert len(text) <= length
    assert not set(text) & set(secret)


_PIECES = [*"/.-@:;=?", "/key/", "/API-Token/", "a1", "hunter2024", "c41f09be77a2d6e5", "Zj3YzBmOWE4z"]


@given(st.lists(st.sampled_from(_PIECES), max_size=4), st.lists(st.sampled_from(_PIECES), max_size=5))
@example(["c41f09be77a2d6e5"] * 2, [])
@example([], ["/key/", "hunter2024"])
@example([], ["/", "Zj3YzBmOWE4z"])
def test_a_url_that_is_not_searched_holds_no_secret(host, path):
    url = f"https://{''.join(host)}.a.test{''.join(path)}"
    with patch.object(masking, "_NO_ROOM_FOR_A_KEY", re.compile("")):
        searched = mask_url(url)
    assert mask_url(url) == searched
