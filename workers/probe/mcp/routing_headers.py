"""Builds the headers, such as `Mcp-Method`, in which a request of MCP 2026-07-28 repeats parts of its body.

They let a gateway route the request without parsing the body.
"""

import base64
import re
from collections.abc import Iterator
from typing import Any

from workers.probe.clients.schemas import HEADER_KEYWORD, header_fault
from workers.probe.sending.exchange import Headers

_NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}
_PLAIN = re.compile(r"(?!=\?base64\?.*\?=$)(?:[!-~](?:[ -~]*[!-~])?)?")


def routing_headers(method: str, params: dict[str, Any], input_schema: Any = None) -> Headers:
    headers = {"Mcp-Method": method}
    if method in _NAMED_BY:
        headers["Mcp-Name"] = _encoded(params.get(_NAMED_BY[method], ""))
    if input_schema and not header_fault(input_schema):
        headers.update(_mirrored(input_schema, params.get("arguments")))
    return headers


def _mirrored(schema: Any, value: Any) -> Iterator[tuple[str, str]]:
    """Yield a header for each argument that the tool's schema marks with `x-mcp-header`."""
    if not isinstance(schema, dict):
        return
    if HEADER_KEYWORD in schema and isinstance(value, str | int):
        yield f"Mcp-Param-{schema[HEADER_KEYWORD]}", _encoded(value)
    if isinstance(value, dict) and isinstance(properties := schema.get("properties"), dict):
        for name, inner in value.items():
            yield from _mirrored(properties.get(name), inner)


def _encoded(value: object) -> str:
    """Return a value as header text, in base64 if it cannot be sent as it is."""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return text if _PLAIN.fullmatch(text) else f"=?base64?{base64.b64encode(text.encode()).decode()}?="
