"""Defines the findings: the smaller faults that a check notes beside its outcome."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """Describes one smaller fault of a server, and what to do about it.

    Visitors of the site read `meaning` and `fix`, so those two name no setting and no flag.
    """

    level: Literal["warning", "note"]
    """How serious the fault is. `muster check --strict` fails on a warning, but not on a note."""
    meaning: str
    fix: str
    for_operator: str = ""
    """Further advice for the person who runs Muster. Only the command line shows it."""


FINDINGS = {
    "some_clients_fail": Finding(
        "warning",
        "Some of the official MCP clients cannot connect or list the tools.",
        "Correct the fault that a full check of the server names for each of those clients.",
    ),
    "redirected": Finding(
        "note",
        "The server redirects requests to another URL on the same host.",
        "Publish the URL that the redirect leads to.",
    ),
    "redirect_changes_method": Finding(
        "warning",
        "A POST was redirected with 301, 302 or 303, which the official clients do not follow.",
        "Publish the URL that the redirect leads to, or redirect with 307 or 308.",
    ),
    "throttled": Finding(
        "warning",
        'The server began to answer and then said "too many requests" (HTTP 429), so its tool list was '
        "not read.",
        "Raise the rate limit enough for the few requests that a client needs to connect.",
    ),
    "slow_to_wake": Finding(
        "warning",
        'The server answered only when it was tried again, after a timeout or a "starting up" reply from '
        "its hosting platform. It probably sleeps when idle, so a client's first request may time out.",
        "Keep an instance running, or make the server start faster.",
    ),
    "notification_not_202": Finding(
        "note",
        "A notification was accepted with a status other than 202.",
        "Answer notifications with 202 and no body.",
    ),
    "session_restarted": Finding(
        "warning",
        "The server did not recognise the first session that it issued, so the check had to start another.",
        "Share sessions between instances, or route each session to one instance.",
    ),
    "unknown_version": Finding(
        "warning",
        "The server answers initialize with a protocol version that is not a published one for that "
        "request, so clients disconnect.",
        "Answer with the version that the client offered, or else the newest one that the server supports.",
    ),
    "incomplete_server_info": Finding(
        "warning",
        "The server does not state both its name and its version.",
        "Send both as strings in serverInfo.",
    ),
    "irregular_json": Finding(
        "warning",
        "The server's JSON is not strictly valid. It has a byte order mark, invalid UTF-8, a lone "
        "surrogate, NaN or a number out of range.",
        "Send strict JSON in UTF-8.",
    ),
    "irregular_envelope": Finding(
        "warning",
        "An answer repeats the request's numeric id as a string, or has an empty error beside its result.",
        "Repeat the id unchanged, and send either result or error.",
    ),
    "missing_cache_hints": Finding(
        "warning",
        "The tool list lacks ttlMs or cacheScope, so clients that speak MCP 2026-07-28 or later reject it.",
        'Send both fields. If the list should not be cached, set ttlMs to 0 and cacheScope to "private".',
    ),
    "cursor_loop": Finding(
        "warning",
        "The pages of a list go round in a loop: a cursor led back to a page that was already read.",
        "Return the page that the cursor asks for, and leave nextCursor out of the last page.",
    ),
    "empty_cursor": Finding(
        "warning",
        "The last page of a list has an empty nextCursor, so clients may ask for a further page.",
        "Leave nextCursor out of the last page.",
    ),
    "duplicate_tool_name": Finding(
        "warning", "Two tools have the same name.", "Give each tool a name of its own."
    ),
    "invalid_tool_name": Finding(
        "warning",
        "A tool's name is missing, or is not 1 to 128 letters, digits, underscores, hyphens and dots.",
        "Rename the tool.",
    ),
    "invalid_input_schema": Finding(
        "warning",
        "A tool's inputSchema is missing, or does not describe an object.",
        'Give each tool a schema with "type": "object".',
    ),
    "invalid_header_annotation": Finding(
        "warning",
        "A tool has an invalid x-mcp-header, so clients that speak MCP 2026-07-28 or later leave that "
        "tool out.",
        "Use each header name once, on a string, integer or boolean parameter outside any array or choice.",
    ),
    "invalid_json_schema": Finding(
        "warning",
        "A tool's schema is not valid JSON Schema, or has a $ref that leads nowhere.",
        "Correct the keyword that a full check of the server names. A schema without $schema is read as "
        "JSON Schema 2020-12.",
    ),
    "unusual_tool_name": Finding(
        "note",
        "A tool's name is valid, but has a dot or over 64 characters, which some model APIs refuse.",
        "Use up to 64 letters, digits, underscores and hyphens.",
    ),
    "missing_description": Finding(
        "warning",
        "A tool has no description, so a model has only its name to go by.",
        "Say what the tool does, and when to use it.",
    ),
    "long_description": Finding(
        "note",
        "A tool's description is over 2,048 characters, all of which take up the model's context.",
        "Keep the essentials, and move the rest to a resource.",
    ),
    "undescribed_parameter": Finding(
        "note", "A tool has a parameter without a description.", "Describe each parameter in the schema."
    ),
    "many_tools": Finding(
        "note",
        "The server has over 100 tools. Some clients take only part of such a list.",
        "Merge similar tools, or split them over several endpoints.",
    ),
    "large_tool_list": Finding(
        "note",
        "The tool list is over 100,000 bytes, all of which take up the model's context.",
        "Shorten descriptions and schemas, or offer fewer tools.",
    ),
    "injection_hidden_characters": Finding(
        "warning",
        "A possible sign of prompt injection: a tool or the instructions hold invisible or "
        "direction-changing characters.",
        "Remove those characters, so that people see the same text that the model reads.",
    ),
    "injection_override": Finding(
        "warning",
        "A possible sign of prompt injection: a tool or the instructions seem to tell the model to ignore"
        " its instructions.",
        "Read the passage, and reword or remove it.",
    ),
    "injection_concealment": Finding(
        "warning",
        "A possible sign of prompt injection: a tool or the instructions seem to tell the model to hide "
        "something from the user.",
        "Read the passage, and reword or remove it.",
    ),
    "injection_secrets": Finding(
        "warning",
        "A possible sign of prompt injection: a tool or the instructions seem to tell the model to read "
        "or pass on secrets.",
        "Read the passage, and reword or remove it.",
    ),
    "review_incomplete": Finding(
        "warning",
        "Some of the tools or instructions were not reviewed, because they were too large or took too "
        "long to read.",
        "Send a smaller list and shorter instructions.",
    ),
    "login_by_redirect": Finding(
        "warning",
        "The server asks for a login by redirecting to a sign-in page, which MCP clients cannot use.",
        "Answer with 401, and put resource_metadata in the WWW-Authenticate header.",
    ),
    "login_without_401": Finding(
        "warning",
        "The server asks for credentials with a status other than 401, so clients do not offer to log in.",
        "Answer 401 when credentials are missing or wrong.",
    ),
    "oauth_metadata_missing": Finding(
        "warning",
        "The server says that it uses OAuth, but a metadata document that clients need for the login is "
        "missing or unreadable.",
        "Publish the protected resource's and the authorization server's metadata at their well-known paths.",
    ),
    "oauth_issuer_mismatch": Finding(
        "warning",
        "The issuer in the authorization server's metadata differs from the URL that clients were sent to.",
        "Make the two URLs match exactly, including any final slash.",
    ),
    "oauth_address_refused": Finding(
        "warning",
        "Part of the OAuth metadata is at a private address, so it was not read.",
        "Use public URLs in the WWW-Authenticate header and in the metadata.",
        for_operator="If the server is meant to be private, add that address's range to --allow-networks.",
    ),
    "challenge_missing": Finding(
        "note",
        "The server's 401 reply has no WWW-Authenticate header, so clients are not told how to log in.",
        "Send WWW-Authenticate: Bearer, and add resource_metadata if the login is OAuth.",
    ),
    "oauth_no_resource_metadata": Finding(
        "warning",
        "The server has OAuth metadata only where MCP 2025-03-26 looked for it. Clients of later versions "
        "start from protected resource metadata, which is missing.",
        "Publish /.well-known/oauth-protected-resource, and name it in WWW-Authenticate.",
    ),
    "oauth_resource_mismatch": Finding(
        "warning",
        "The server's OAuth metadata (its protected resource metadata) names no resource, or one that "
        "does not cover this URL.",
        "Set the resource field to the endpoint's public URL.",
    ),
    "oauth_endpoint_missing": Finding(
        "warning",
        "The authorization server's metadata lacks the URL of its authorization or token endpoint.",
        "Publish authorization_endpoint and token_endpoint as absolute URLs.",
    ),
    "oauth_insecure": Finding(
        "warning",
        "The authorization server, or one of its endpoints, uses unencrypted http.",
        "Use https URLs. Behind a proxy, make the server trust X-Forwarded-Proto.",
    ),
    "oauth_no_pkce": Finding(
        "warning",
        "The authorization server does not say that it supports PKCE with S256, a protection that MCP "
        "requires, so clients refuse to log in.",
        "Support PKCE, and list S256 in code_challenge_methods_supported.",
    ),
    "oauth_no_registration": Finding(
        "note",
        "The authorization server offers neither client ID metadata documents nor dynamic registration, "
        "so each client must be registered by hand.",
        "Accept client ID metadata documents, and set client_id_metadata_document_supported.",
    ),
}
