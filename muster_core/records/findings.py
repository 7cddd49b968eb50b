"""Every finding, defined once. Read them through `muster_core.records.reasons`."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    level: Literal["warning", "note"]
    """`muster check --strict` fails on a warning."""
    meaning: str
    fix: str


FINDINGS = {
    "some_clients_fail": Finding(
        "warning",
        "Some official clients cannot connect or list the tools. The check's failing_clients names them.",
        "Correct what muster check says of each client.",
    ),
    "redirected": Finding(
        "note", "The endpoint redirects to another URL on its host.", "List the final URL."
    ),
    "redirect_changes_method": Finding(
        "warning",
        "A POST was redirected with 301, 302 or 303, which the official clients do not follow.",
        "List the final URL, or redirect with 307 or 308.",
    ),
    "throttled": Finding(
        "warning",
        "The server began to talk and then answered 429, so the list was not read.",
        "Allow a client the few requests that connecting takes.",
    ),
    "slow_to_wake": Finding(
        "warning",
        "The server passed only on a later try of its round, after a timeout or its platform's wake-up "
        "reply. It probably sleeps when idle, and a client's first request may time out.",
        "Keep an instance running, or make the server start faster.",
    ),
    "notification_not_202": Finding(
        "note",
        "A notification was accepted with a status other than 202.",
        "Answer notifications with 202 and no body.",
    ),
    "session_restarted": Finding(
        "warning",
        "The server refused its first session, so the probe started another.",
        "Share sessions between instances, or route each session to one instance.",
    ),
    "unknown_version": Finding(
        "warning",
        "The answer to initialize names no published revision of the handshake, so clients disconnect.",
        "Answer with the revision that was offered, or the newest one that the server supports.",
    ),
    "incomplete_server_info": Finding(
        "warning",
        "The server's identity lacks its name or its version.",
        "Send both as strings in serverInfo.",
    ),
    "irregular_json": Finding(
        "warning",
        "The JSON has a BOM, invalid UTF-8, a lone surrogate, NaN or a number out of range.",
        "Send strict JSON in UTF-8.",
    ),
    "irregular_envelope": Finding(
        "warning",
        "A result has its numeric id as a string, or an empty error beside it.",
        "Repeat the id unchanged, and send either result or error.",
    ),
    "missing_cache_hints": Finding(
        "warning",
        "A modern tool list lacks ttlMs or cacheScope, so modern clients reject it.",
        'Send both. Without caching, they are 0 and "private".',
    ),
    "cursor_loop": Finding(
        "warning",
        "A cursor led back to a page that was already read.",
        "Honour the cursor, and leave nextCursor out of the last page.",
    ),
    "empty_cursor": Finding(
        "warning",
        "The last page has an empty nextCursor, which clients may take for a real one.",
        "Leave nextCursor out of the last page.",
    ),
    "duplicate_tool_name": Finding(
        "warning", "Two tools have one name.", "Give each tool a name of its own."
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
        "A tool has an invalid x-mcp-header, so modern clients leave that tool out.",
        "Use each header name once, on a string, integer or boolean parameter outside any array or choice.",
    ),
    "invalid_json_schema": Finding(
        "warning",
        "A tool's schema is not valid in its dialect of JSON Schema, or has a $ref that leads nowhere.",
        "Correct the keyword that muster check names. Without $schema, the dialect is 2020-12.",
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
        "Remove them, so that people see the text that the model reads.",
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
        "Part of the tools or instructions was not reviewed, being past the probe's limits on size or time.",
        "Send a smaller list and shorter instructions.",
    ),
    "login_by_redirect": Finding(
        "warning",
        "The login is asked for with a redirect to a sign-in page, which MCP clients cannot use.",
        "Answer 401, with resource_metadata in WWW-Authenticate.",
    ),
    "login_without_401": Finding(
        "warning",
        "Credentials are asked for with another status than 401, so clients do not offer to log in.",
        "Answer 401 when credentials are missing or wrong.",
    ),
    "oauth_metadata_missing": Finding(
        "warning",
        "The server announces OAuth, but a metadata document is absent or unreadable.",
        "Publish the protected resource's and the authorization server's metadata at their well-known paths.",
    ),
    "oauth_issuer_mismatch": Finding(
        "warning",
        "The authorization server's metadata names another issuer than the one that led to it.",
        "Make the two match exactly, including any final slash.",
    ),
    "oauth_address_refused": Finding(
        "warning",
        "An OAuth metadata URL points to an address that is not public, and was not read.",
        "Use public URLs in the challenge and the metadata.",
    ),
    "challenge_missing": Finding(
        "note",
        "The 401 has no WWW-Authenticate header, so clients are not told how to log in.",
        "Send one: Bearer, with resource_metadata if the login is OAuth.",
    ),
    "oauth_no_resource_metadata": Finding(
        "warning",
        "The server has OAuth metadata only where revision 2025-03-26 put it. Later revisions start from "
        "protected resource metadata.",
        "Publish /.well-known/oauth-protected-resource, and name it in WWW-Authenticate.",
    ),
    "oauth_resource_mismatch": Finding(
        "warning",
        "The protected resource metadata names no resource, or one that does not cover this endpoint.",
        "Set resource to the endpoint's public URL.",
    ),
    "oauth_endpoint_missing": Finding(
        "warning",
        "The authorization server's metadata lacks the URL of its authorization or token endpoint.",
        "Publish authorization_endpoint and token_endpoint as absolute URLs.",
    ),
    "oauth_insecure": Finding(
        "warning",
        "The authorization server, or one of its endpoints, is on plain http.",
        "Use https URLs. Behind a proxy, make the server trust X-Forwarded-Proto.",
    ),
    "oauth_no_pkce": Finding(
        "warning",
        "The authorization server does not announce PKCE with S256, so clients refuse to log in.",
        "Support it, and list S256 in code_challenge_methods_supported.",
    ),
    "oauth_no_registration": Finding(
        "note",
        "The authorization server offers neither client ID metadata documents nor dynamic registration, "
        "so each client must be registered by hand.",
        "Accept client ID metadata documents, and set client_id_metadata_document_supported.",
    ),
}
