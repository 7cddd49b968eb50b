"""Names the four official MCP clients, and lists the oddities in a reply's delivery that each one rejects.

Such an oddity is called a quirk. For example, the TypeScript clients reject a header line that ends in LF
alone. docs/reference/clients.md describes the clients.
"""

from typing import NamedTuple

Clients = frozenset[str]

PYTHON_1, PYTHON_2 = frozenset({"python-1"}), frozenset({"python-2"})
TYPESCRIPT_1, TYPESCRIPT_2 = frozenset({"typescript-1"}), frozenset({"typescript-2"})
PYTHON, TYPESCRIPT = PYTHON_1 | PYTHON_2, TYPESCRIPT_1 | TYPESCRIPT_2
CLIENTS = PYTHON | TYPESCRIPT
MODERN_CLIENTS = PYTHON_2 | TYPESCRIPT_2
NOBODY: Clients = frozenset()

ACCEPT_ENCODING = "gzip, deflate"
"""All four official clients ask for these compressions, so the probe does too."""
NODE_CIPHERS = "@SECLEVEL=2:HIGH:!aNULL:!eNULL:!EXPORT:!DES:!RC4:!MD5:!PSK:!SRP:!CAMELLIA"
"""These are the TLS 1.2 cipher suites that Node accepts by default. Python accepts only some of them."""
NODE_HEADER_BYTES = 16 * 2**10
PYTHON_2_EVENT_BYTES = 2**20
TYPESCRIPT_REDIRECTS = 5


class Objection(NamedTuple):
    """Says that these official clients would reject a reply, and why."""

    clients: Clients
    reason: str
    """The check's failure code, such as `invalid_json`, if no official client can use the server."""
    detail: str


_BY_REASON = {
    "tls_error": {"outdated_ciphers": (PYTHON, "the server has no TLS cipher suite that Python accepts")},
    "invalid_http": {
        "bare_lf": (TYPESCRIPT, "a header line ends in LF alone"),
        "control_character": (TYPESCRIPT, "a header holds a control character"),
        "nul": (CLIENTS, "a header holds NUL"),
        "space_in_name": (PYTHON, "a header's name holds a space"),
        "long_head": (TYPESCRIPT, "the headers are over 16 KiB"),
        "continue": (TYPESCRIPT, "100 Continue came unasked"),
        "length_twice": (TYPESCRIPT, "Content-Length is sent twice"),
        "length_and_chunks": (TYPESCRIPT, "both Content-Length and Transfer-Encoding are sent"),
        "transfer_coding": (PYTHON, "Transfer-Encoding is not just chunked"),
        "padded_chunk_size": (TYPESCRIPT, "a space follows a chunk's size"),
        "bare_lf_in_chunks": (CLIENTS, "a chunk's size ends in LF alone"),
        "unasked_coding": (PYTHON, "Content-Encoding names a compression that was not asked for"),
        "mixed_codings": (TYPESCRIPT, "Content-Encoding names something else beside a compression"),
        "gzip_members": (PYTHON_1, "the gzip body has several members"),
        "gzip_cut": (PYTHON_2, "the gzip body lacks its end"),
        "stream_not_200": (TYPESCRIPT, "the stream's status is not 200"),
    },
    "redirect": {
        "post_redirected": (CLIENTS, "a POST is redirected with 301, 302 or 303, and not with 307 or 308"),
        "other_origin": (CLIENTS, "a redirect leads to another port"),
        "many_redirects": (TYPESCRIPT, "one request is redirected more than five times"),
    },
    "content_type_mismatch": {
        "not_labelled_json": (CLIENTS, "the body is application/json, but is not labelled so"),
        "not_labelled_events": (CLIENTS, "the body is text/event-stream, but is not labelled so"),
        "label_goes_on": (TYPESCRIPT, "Content-Type is sent twice, or only begins with the right type"),
        "events_label_goes_on": (PYTHON_2, "Content-Type only begins with text/event-stream"),
        "events_label_in_capitals": (PYTHON_1, "text/event-stream is not in lower case"),
    },
    "unterminated_event": {"unterminated_event": (CLIENTS, "no blank line ends the answer's event")},
    "empty_response": {
        "answer_with_202": (CLIENTS, "the answer has status 202, whose body clients do not read"),
        "padded_event": (CLIENTS, "a space stands before data, or after the event's name"),
        "bom_before_data": (PYTHON, "a BOM stands before the data line"),
        "long_event": (PYTHON_2, "an event is over 1 MiB"),
    },
    "invalid_json": {
        "bom": (PYTHON, "the JSON begins with a BOM"),
        "not_utf8": (PYTHON, "the JSON is not UTF-8"),
        "lone_surrogate": (PYTHON, "the JSON has half of a surrogate pair"),
        "nan": (TYPESCRIPT, "the JSON has NaN or Infinity"),
        "stray_event": (PYTHON_2, "an event before the answer is no JSON-RPC message"),
    },
    "invalid_envelope": {
        "no_jsonrpc": (CLIENTS, 'the reply lacks "jsonrpc": "2.0"'),
        "wrong_id": (CLIENTS, "the reply does not repeat the request's id"),
        "wrong_id_in_own_stream": (CLIENTS - PYTHON_2, "the reply does not repeat the request's id"),
        "fractional_id": (PYTHON, "the id is written with a fraction"),
        "extra_member": (TYPESCRIPT, "the reply has a member beside jsonrpc, id and result"),
        "array": (PYTHON, "the answer is inside an array"),
        "array_in_event": (CLIENTS, "the answer is inside an array in an event"),
        "stray_result": (PYTHON, "another request's result comes before the answer"),
    },
    "rpc_error": {
        "offer_refused": (CLIENTS, "the revision offered gets an error, and not an older revision in answer"),
        "empty_cursor_refused": (TYPESCRIPT_2, "nextCursor is empty, and the page that it names is refused"),
        "notification_404": (TYPESCRIPT, "the notification gets 404"),
        "notification_refused": (CLIENTS - PYTHON_2, "the notification is refused"),
    },
}
QUIRKS = {
    name: Objection(clients, reason, detail)
    for reason, rows in _BY_REASON.items()
    for name, (clients, detail) in rows.items()
}


def label_quirks(content_type: str, events: bool) -> list[str]:
    """Return the names of the faults in a Content-Type header that some official MCP client rejects.

    `events` says whether the body is really an event stream. Otherwise the body is JSON.
    """
    expected = "text/event-stream" if events else "application/json"
    if not content_type.lower().startswith(expected):
        return ["not_labelled_events" if events else "not_labelled_json"]
    goes_on = content_type.partition(";")[0].strip().lower() != expected
    found = {
        "label_goes_on": goes_on or "," in content_type,
        "events_label_goes_on": events and goes_on,
        "events_label_in_capitals": events and not content_type.startswith(expected),
    }
    return [name for name, there in found.items() if there]


def redirect_quirks(
    method: str, status: int, start: tuple[str, str, int], end: tuple[str, str, int]
) -> list[str]:
    """Return the names of the reasons for which official MCP clients would not follow a redirect.

    The redirect goes from the origin `start` to the origin `end` on the same host. For example, a POST that
    is redirected with 302 gives "post_redirected".
    """
    if method == "POST" and status not in (307, 308):
        return ["post_redirected"]
    upgrade = (start, end) == (("http", start[1], 80), ("https", start[1], 443))
    return [] if start == end or upgrade else ["other_origin"]
