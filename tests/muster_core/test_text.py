import pytest

from muster_core.text import printable

SCOTLAND = "\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"


@pytest.mark.parametrize("text", ["می\u200cشود", "👩\u200d🔬", "🏳\ufe0f\u200d🌈", "അവന്\u200d ", SCOTLAND])
def test_what_scripts_and_emoji_need_is_kept(text):
    assert printable(text) == text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a\u200db", r"a\u200db"),
        ("\u200cé", r"\u200cé"),
        ("é\u200d\u200d", "é\u200d" + r"\u200d"),
        ("é\u202e\U000e0067\ud800\r\n\xa0", r"é\u202e\U000e0067\ud800\r\n\xa0"),
    ],
)
def test_what_only_hides_is_spelt_out(text, shown):
    assert printable(text) == shown


def test_a_page_keeps_its_spaces():
    assert printable("a\r\n\tb\xa0!\u3000\x1b\r", spaces=True) == "a\r\n\tb\xa0!\u3000" + r"\x1b\r"
