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
    "outdated_ciphers": Finding(
        "warning",
        "The server offers only TLS cipher suites that Python refuses by default, so the official Python "
        "clients cannot connect.",
        "Enable TLS 1.3, or an ECDHE suite with AES-GCM such as ECDHE-RSA-AES128-GCM-SHA256.",
    ),
    "dead_ipv6_address": Finding(
        "note",
        "The server works over IPv4, but its IPv6 address accepts no connection. Clients that try IPv6 "
        "first are delayed, and those that have only IPv6 fail.",
        "Listen on the IPv6 address and open the firewall for it, or remove the AAAA record.",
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
    "undeclared_tools": Finding(
        "warning",
        "The server has tools, but does not declare the tools capability, so apps never ask for them.",
        'Add "tools": {} to the capabilities that the server announces.',
    ),
    "no_tools": Finding(
        "note",
        "The server declares the tools capability, but its list of tools is empty.",
        "Register the tools before the server starts to answer. If it is meant to have none, leave the "
        "capability out.",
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
    "sessions_not_shared": Finding(
        "warning",
        "The server knew its session on one connection, but not on another. It probably has replicas that "
        "each keep their own sessions, so clients fail whenever a request reaches another replica.",
        "Run without sessions, keep them in a store that all replicas share, or route each session to one "
        "replica.",
    ),
    "unknown_version": Finding(
        "warning",
        "The server answers initialize with a protocol version that is not a published one for that "
        "request, so clients disconnect.",
        "Answer with the version that the client offered, or else the newest one that the server supports.",
    ),
}
