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
        "Correct the step of the login that a full check of the server marks as broken.",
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
