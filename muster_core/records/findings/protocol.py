"""Lists the findings about how a server is reached, and how it speaks MCP."""

from muster_core.records.findings.finding import Finding

OF_ANY_ANSWER = {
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
    "slow_to_wake": Finding(
        "warning",
        'The server answered only when it was tried again, after a timeout or a "starting up" reply from '
        "its hosting platform. It probably sleeps when idle, so a client's first request may time out.",
        "Keep an instance running, or make the server start faster.",
    ),
}

OF_MCP = {
    "some_clients_fail": Finding(
        "warning",
        "Some of the official MCP clients cannot connect or list the tools.",
        "Correct the fault that a full check of the server names for each of those clients.",
    ),
    "throttled": Finding(
        "warning",
        'The server began to answer and then said "too many requests" (HTTP 429), so its tool list was '
        "not read.",
        "Raise the rate limit enough for the few requests that a client needs to connect.",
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
}

OF_HANDSHAKES = {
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
}
