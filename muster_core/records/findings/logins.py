"""Lists the findings about a server's login."""

from muster_core.records.findings.finding import Finding

OF_ANY_LOGIN = {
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
    "challenge_missing": Finding(
        "note",
        "The server's 401 reply has no WWW-Authenticate header, so clients are not told how to log in.",
        "Send WWW-Authenticate: Bearer, and add resource_metadata if the login is OAuth.",
    ),
}

OF_OAUTH = {
    "login_broken": Finding(
        "warning",
        "The server's login is broken for some or all of the official MCP clients, so their users cannot "
        "log in.",
        "Follow the fix in each of the other warnings about OAuth.",
    ),
    "oauth_unreachable": Finding(
        "warning",
        "A server that should give the OAuth metadata, or register clients, cannot be reached or answers "
        "with a server error.",
        "Make sure that the authorization server is running, and that each URL in WWW-Authenticate and in "
        "the metadata can be reached from outside. Where there is no metadata, answer 404.",
    ),
    "oauth_metadata_invalid": Finding(
        "warning",
        "An official client rejects an OAuth metadata document, usually because a member is missing, null or "
        "of the wrong type.",
        "Correct the member that a full check names. Leave out an optional member instead of setting it to "
        "null, and list code in response_types_supported.",
    ),
    "oauth_challenge_ignored": Finding(
        "warning",
        "The server asks for an OAuth login in a form that an official client does not act on.",
        'Answer 401 with WWW-Authenticate: Bearer resource_metadata="URL", where the URL is absolute and '
        "Bearer is the first scheme.",
    ),
    "oauth_metadata_missing": Finding(
        "warning",
        "The server says that it uses OAuth, but a metadata document that clients look for is "
        "missing or unreadable.",
        "Publish the protected resource's and the authorization server's metadata at their well-known paths.",
    ),
    "oauth_issuer_mismatch": Finding(
        "warning",
        "The issuer in the authorization server's metadata differs from the URL that clients were sent to. "
        "Most official clients refuse such metadata, though some overlook a final slash.",
        "Make the two URLs match exactly, including any final slash.",
    ),
    "oauth_address_refused": Finding(
        "warning",
        "Part of the OAuth metadata is at a private address, so it was not read.",
        "Use public URLs in the WWW-Authenticate header and in the metadata.",
        for_operator="If the server is meant to be private, add that address's range to --allow-networks.",
    ),
    "oauth_no_resource_metadata": Finding(
        "warning",
        "The server has OAuth metadata only where MCP 2025-03-26 looked for it. The official clients still "
        "look there, but later versions of MCP require protected resource metadata, which is missing.",
        "Publish /.well-known/oauth-protected-resource, and name it in WWW-Authenticate.",
    ),
    "oauth_resource_mismatch": Finding(
        "warning",
        "The server's OAuth metadata (its protected resource metadata) names no resource, or one that "
        "does not cover this URL.",
        "Set the resource field to exactly the endpoint's public URL, with no added slash.",
    ),
    "oauth_endpoint_missing": Finding(
        "warning",
        "The authorization server's metadata lacks the URL of its authorization or token endpoint.",
        "Publish authorization_endpoint and token_endpoint as absolute URLs.",
    ),
    "oauth_insecure": Finding(
        "warning",
        "The authorization server, or one of its endpoints, uses unencrypted http. The TypeScript 2 client "
        "refuses such a token endpoint, and the other official clients go on without encryption.",
        "Use https URLs. Behind a proxy, make the server trust X-Forwarded-Proto.",
    ),
    "oauth_no_pkce": Finding(
        "warning",
        "The authorization server does not say that it supports PKCE with S256, a protection that MCP "
        "requires. The official clients go on if code_challenge_methods_supported is left out, but the "
        "TypeScript clients stop if it is a list without S256.",
        "Support PKCE, and list S256 in code_challenge_methods_supported.",
    ),
    "oauth_no_registration": Finding(
        "note",
        "The authorization server offers neither client ID metadata documents nor dynamic registration, "
        "so each client must be registered by hand.",
        "Accept client ID metadata documents, and set client_id_metadata_document_supported.",
    ),
}
