"""Describes a remote in a registry entry, which is a server's URL that may have `{variables}` to fill in."""

import re

import msgspec

OFFICIAL_META = "io.modelcontextprotocol.registry/official"
BLANK = re.compile(r"\{([^{}]*)\}")


class Variable(msgspec.Struct, rename="camel"):
    default: str | int | None = None
    is_secret: bool | None = None


class Remote(msgspec.Struct):
    url: str = ""
    variables: dict[str, Variable] | None = None

    @property
    def filled(self) -> str:
        """The URL with each variable replaced by its default. Secret variables are left as they are."""
        defaults = {
            name: str(variable.default)
            for name, variable in (self.variables or {}).items()
            if variable.default not in (None, "") and not variable.is_secret
        }
        return BLANK.sub(lambda blank: defaults.get(blank[1], blank[0]), self.url)
