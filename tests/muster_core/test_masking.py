import pytest
from hypothesis import given
from hypothesis import strategies as st

from muster_core.masking import Redactor, basic_credentials, mask_url


@pytest.mark.parametrize(
    ("url", "masked"),
    [
        ("https://ann:p@ss@a.test/mcp", "https://masked@a.test/mcp"),
        ("https://a.test/?apiKey=abc&region=eu", "https://a.test/?apiKey=masked&region=eu"),
        ("https://a.test/?a=1;token=x;y", "https://a.test/?a=1;token=masked"),
        ("https://a.test/?u=5f0c2a1e-77aa-4bcd-9e1f-0123456789ab", "https://a.test/?u=masked"),
        ("https://a.test/?userAuth=abc&oauth=abc", "https://a.test/?userAuth=masked&oauth=masked"),
        ("https://a.test/?config=%7B%22apiKey%22%3A%22abc%22%7D", "https://a.test/?config=masked"),
        ("https://a.test/?sk-abcdef123", "https://a.test/?masked"),
        ("https://a.test/?next=https%3A%2F%2Fb.test%2F%3Ftoken%3D1", "https://a.test/?next=masked"),
    ],
)
def test_secrets_are_replaced(url, masked):
    assert mask_url(url) == masked


@pytest.mark.parametrize(
    "url", ["https://a.test/@scope/mcp", "https://a.test/?keyword=cats&author=ann&token="]
)
def test_what_selects_a_server_is_kept(url):
    assert mask_url(url, b"key") == url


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
