"""A remote in a registry's entry, whose URL may be a template."""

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
        """The URL, with each default that is no secret."""
        defaults = {
            name: str(variable.default)
            for name, variable in (self.variables or {}).items()
            if variable.default not in (None, "") and not variable.is_secret
        }
        return BLANK.sub(lambda blank: defaults.get(blank[1], blank[0]), self.url)
