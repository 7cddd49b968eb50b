"""Reads the settings from flags, environment variables and muster.toml, and refuses invalid values.

A flag wins over a variable, and a variable wins over the file.
"""

import difflib
import json
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from muster_core.errors import BadInput
from muster_core.runtime.setting_values import VALIDATORS
from muster_core.runtime.settings import FIELDS, REPEATABLE, Settings, describe, flag, variable

FILE_NAME = "muster.toml"


def load(flags: Mapping[str, str], environ: Mapping[str, str] = os.environ) -> Settings:
    """Read and validate the settings, using muster.toml from the working folder or from Muster's home."""
    _refuse_misspelt(environ)
    given = {
        name: _valid(name, environ[variable(name)], variable(name))
        for name in FIELDS
        if environ.get(variable(name)) and name not in flags
    }
    given |= {name: _valid(name, value, flag(name)) for name, value in flags.items()}
    for path in (Path(FILE_NAME), Settings(**given).home / FILE_NAME):
        if path.is_file():
            return Settings(**_from_file(path) | given)
    return Settings(**given)


def _from_file(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise BadInput(f"Cannot read {path} as TOML in UTF-8: {error}.") from None
    if unknown := values.keys() - FIELDS.keys():
        raise BadInput(f"{path} has no setting {min(unknown)!r}. The settings are: {', '.join(FIELDS)}.")
    return {name: _valid(name, _flat(name, value), f"{name} in {path}") for name, value in values.items()}


def _flat(name: str, value: object) -> object:
    """Write a list or a table from muster.toml as the text that the setting's variable would hold."""
    if isinstance(value, list):
        return ("\n" if name in REPEATABLE else ",").join(map(str, value))
    return json.dumps(value, default=str) if name == "notify_routes" and isinstance(value, dict) else value


def _refuse_misspelt(environ: Mapping[str, str]) -> None:
    """Raise an error for a MUSTER_* variable whose name is nearly that of a setting.

    Other unknown names are allowed, because Kubernetes sets MUSTER_* variables for a service called muster.
    """
    for given in environ:
        name = given.removeprefix("MUSTER_").lower()
        if given.startswith("MUSTER_") and name not in FIELDS:
            for close in difflib.get_close_matches(name, FIELDS, n=1, cutoff=0.87):
                raise BadInput(f"{given} is not a setting. Did you mean {variable(close)}?")


def _valid(name: str, value: object, origin: str) -> Any:
    try:
        converted = msgspec.convert(
            value,
            FIELDS[name].type,
            strict=False,
            dec_hook=lambda _, text: Path(text).expanduser().absolute(),
        )
        if converted and name in VALIDATORS:
            VALIDATORS[name](converted)
    except (ValueError, OSError, msgspec.ValidationError) as error:
        shown = "" if name.endswith(("_url", "_secret")) or name.startswith("notify") else f" ({value!r})"
        cause = f": {error}" if name in VALIDATORS else ""
        raise BadInput(f"{origin} is not valid{shown}{cause}. About this setting: {describe(name)}") from None
    return converted
