"""Fills in environment variables, such as `${API_KEY}`, in the operator's own files.

Text from a registry or a visitor must never be passed here, because it could name the operator's secrets.
"""

import re
from collections.abc import Mapping

from muster_core.errors import BadInput

_BRACED = r"\$\{(?:(?P<kind>env|input):)?(?P<name>[A-Za-z_][\w.-]{0,99})(?::-(?P<default>[^{}]*))?\}"
_VARIABLE = re.compile(_BRACED)
_VARIABLE_OR_BARE = re.compile(rf"{_BRACED}|(?<![^\s=/:])\$(?P<bare>[A-Z_][A-Z0-9_]{{1,99}})(?![^\s/&;])")


class Prompted(BadInput):
    """The text needs a value that VS Code would ask its user for, and Muster cannot ask."""


def filled(text: str, values: Mapping[str, str] | None, *, bare: bool = False) -> str:
    """Replace `${VAR}`, `${env:VAR}` and `${VAR:-default}` in the text with their `values`.

    With `bare`, a `$VAR` that stands as a word of its own is replaced too. A variable that is missing or
    empty and has no default raises `BadInput`. Pass None as `values` for piped input, which may be anyone's
    list. Every variable is then refused.
    """

    def value(match: re.Match[str]) -> str:
        name = match["name"] or match["bare"]
        if match["kind"] == "input":
            raise Prompted(
                f"${{input:{name}}} has no value outside VS Code: write ${{env:NAME}}, and set that variable"
            )
        if values is None:
            raise BadInput("only a file may name a variable: save the list to a file, and add that file")
        if not (found := values.get(name) or match["default"]) and found is None:
            raise BadInput(f"the variable {name} is empty or not set: set it, and try again")
        return found

    return (_VARIABLE_OR_BARE if bare else _VARIABLE).sub(value, text)
