"""Gives the validators that tell whether a schema is valid in a dialect of JSON Schema.

Only the bundled meta-schemas are run. A server's own patterns are never run, and no `$ref` is fetched.
"""

from functools import cache

import jsonschema_rs

DRAFT_2020 = "json-schema.org/draft/2020-12/schema"
DRAFT_7 = "json-schema.org/draft-07/schema"
DIALECTS = {
    DRAFT_2020: "https",
    "json-schema.org/draft/2019-09/schema": "https",
    DRAFT_7: "http",
    "json-schema.org/draft-06/schema": "http",
    "json-schema.org/draft-04/schema": "http",
}
"""The scheme of each known dialect's URI."""


@cache
def validator_of(dialect: str) -> jsonschema_rs.Validator:
    """Return a validator for schemas of this dialect.

    The library's `meta.is_valid` is not used, because it also builds the error objects, which can be huge.
    """
    uri = f"{DIALECTS[dialect]}://{dialect}"
    return jsonschema_rs.validator_for({"$schema": uri, "$ref": uri}, offline=True, validate_formats=False)
