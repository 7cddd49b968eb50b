"""Fills in the variables of an operator's own file. Nothing that a registry or a visitor wrote comes here."""

import re
from collections.abc import Mapping

from muster_core.errors import BadInput

_BRACED = r"\$\{(?:(?P<kind>env|input):)?(?P<name>[A-Za-z_][\w.-]{0,99})(?::-(?P<default>[^{}]*))?\}"
_VARIABLE = re.compile(_BRACED)
_VARIABLE_OR_BARE = re.compile(rf"{_BRACED}|(?<![^\s=/:])\$(?P<bare>[A-Z_][A-Z0-9_]{{1,99}})(?![^\s/&;])")


class Prompted(BadInput):
    """Only its client can ask a person for the value."""


def filled(text: str, values: Mapping[str, str] | None, *, bare: bool = False) -> str:
    """`${VAR}`, `${env:VAR}` and `${VAR:-default}`; with `bare`, also `$VAR` as a word of its own.

    An empty variable counts as missing. An error names the variable, and quotes nothing else.
    A pipe has no `values`, since it may hold anyone's list.
    """

    def value(match: re.Match[str]) -> str:
        name = match["name"] or match["bare"]
        if match["kind"] == "input":
            raise Prompted(
                f"${{input:{name}}} has no value outside VS Code: write ${{env:NAME}}, and set that variable"
            )
        if values is None:
            raise BadInput("only a file may name a variable: save the list, and add that")
        if not (found := values.get(name) or match["default"]) and found is None:
            raise BadInput(f"the variable {name} is empty or not set: set it, and try again")
        return found

    return (_VARIABLE_OR_BARE if bare else _VARIABLE).sub(value, text)
