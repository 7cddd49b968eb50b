"""Fills in environment variables, such as `${API_KEY}`, in the operator's own files.

Text from a registry or a visitor must never be passed here, because it could name the operator's secrets.
"""

import re
from collections.abc import Mapping

from muster_core.errors import BadInput

_NAME = r"[A-Za-z_][\w.-]{0,99}"
_BRACED = "|".join(
    (
        rf"\$\{{(?:env:)?(?P<name>{_NAME})(?::-(?P<default>(?:[^{{}}]|\{{[^{{}}]*\}})*+))?\}}",
        rf"\{{env:(?P<opencode>{_NAME})\}}",
        rf"\$\{{\{{ *secrets\.(?P<secret>{_NAME}) *\}}\}}",  # Continue
        rf"\$\{{(?P<prompt>(?:input|command|config):{_NAME})(?::-[^{{}}]*)?\}}",  # VS Code
        r"(?P<file>\$?\{file:[^{}]{1,999}\})",  # opencode and Windsurf
    )
)
_VARIABLE = re.compile(_BRACED)
_VARIABLE_OR_BARE = re.compile(rf"{_BRACED}|(?<![^\s=/:])\$(?P<bare>[A-Z_][A-Z0-9_]{{1,99}})(?![^\s/&;])")


class Prompted(BadInput):
    """The text needs a value that only the client can get, as by asking its user or by reading a file."""


def filled(text: str, values: Mapping[str, str] | None, *, bare: bool = False, optional: bool = False) -> str:
    """Replace `${VAR}`, `${env:VAR}`, `{env:VAR}` and `${VAR:-default}` in the text with their `values`.

    With `bare`, a `$VAR` that stands as a word of its own is replaced too. A variable that is missing or
    empty and has no default raises `BadInput`. Pass None as `values` for piped input, which may be anyone's
    list. Every variable is then refused. With `optional`, a missing `{env:VAR}` is empty, as in opencode.
    """

    def value(match: re.Match[str]) -> str:
        advice = "write ${env:NAME}, and set that variable"
        if match["prompt"]:
            raise Prompted(f"${{{match['prompt']}}} has no value outside VS Code: {advice}")
        if match["file"]:
            raise Prompted(f"{{file:...}} names a file, which Muster does not read: {advice}")
        if values is None:
            raise BadInput("only a file may name a variable: save the list to a file, and add that file")
        name = match["name"] or match["opencode"] or match["secret"] or match["bare"]
        if found := values.get(name):
            return found
        if match["default"] is not None:
            return filled(match["default"], values)
        if optional and match["opencode"]:
            return ""
        raise BadInput(f"the variable {name} is empty or not set: set it, and try again")

    return (_VARIABLE_OR_BARE if bare else _VARIABLE).sub(value, text)
