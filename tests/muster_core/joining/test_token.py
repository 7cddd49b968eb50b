import textwrap

import pytest

from muster_core.errors import BadInput
from muster_core.joining.token import JoinToken

TOKEN = JoinToken("eu-west", "centre.test", 8760, "0123456789abcdef" * 2, bytes(range(256)))
TEXT = TOKEN.as_text()
AS_SAVED = {
    "plain": f"{TEXT}\n",
    "windows": f"\ufeff{TEXT}\r\n\r\n",
    "quoted": f' "{TEXT}" ',
    "variable": f"# eu-west\nexport MUSTER_JOIN='{TEXT}'\nOTHER=1\n",
    "whole output": f"{TEXT}\nThat is the token of eu-west. Keep it secret.\n",
    "mailed": "> Here it is:\n" + textwrap.indent(textwrap.fill(TEXT, 72), "> ") + "\n> Regards\n",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("form", AS_SAVED)
def test_a_token_is_read_as_people_paste_and_save_it(tmp_path, form, encoding):
    (file := tmp_path / "muster1_token.txt").write_bytes(AS_SAVED[form].encode(encoding))
    assert JoinToken.read(str(file)) == JoinToken.read(AS_SAVED[form]) == TOKEN


def refusal_of(given):
    with pytest.raises(BadInput) as refusal:
        JoinToken.read(given)
    message = str(refusal.value)
    assert not any(TEXT[at : at + 12] in message for at in range(len(TEXT) - 12))
    return message


def test_every_cut_and_every_mistyped_character_is_noticed():
    for at in range(len("muster1_"), len(TEXT)):
        for damaged in (TEXT[:at], TEXT[:at] + ("B" if TEXT[at] == "A" else "A") + TEXT[at + 1 :]):
            assert "cut short or damaged" in refusal_of(damaged)


def test_what_is_neither_a_token_nor_a_file_is_refused_without_being_repeated(tmp_path):
    for given in (TEXT[3:], TEXT[3:60], str(tmp_path), "~no-such-user/token"):
        assert "cannot be read as the name of a file" in refusal_of(given)


@pytest.mark.parametrize(("text", "cause"), [("", "no join token"), (f"{TEXT}\n{TEXT}\n", "more than one")])
def test_a_file_must_hold_exactly_one_token(tmp_path, text, cause):
    (file := tmp_path / "token").write_text(text)
    assert cause in refusal_of(str(file))


def test_a_token_does_not_show_its_secret_in_a_traceback():
    assert TOKEN.secret not in repr(TOKEN)
