"""Defines the outcomes of a check and the reasons for them, each with the words that people read.

The command line, the status site and docs/reference/outcomes.md all take their text from here.
A code is public and stable: add new codes, but never rename one or change what it means.
"""

from typing import NamedTuple

from muster_core.records.check import Outcome
from muster_core.records.findings import FINDINGS

__all__ = ["FINDINGS", "OUTCOMES", "OUTCOME_NAMES", "REASONS"]


class Reason(NamedTuple):
    """Says why a check did not find the server up, and what to do about it.

    Visitors of the site read `meaning` and `fix`, so those two name no setting and no flag.
    """

    outcome: Outcome
    """The outcome that the reason gives. `down` becomes `degraded` if the server has spoken MCP."""
    meaning: str
    fix: str
    """What the server's owner can do. It is empty if there is nothing to fix."""
    for_operator: str = ""
    """Further advice for the person who runs Muster. Only the command line shows it."""


OUTCOMES: dict[Outcome, str] = {
    "up": "At least one official MCP client can connect and list what the server offers. If another "
    "cannot, a warning names it.",
    "gated": "The server or its login gateway answers, and wants a login or a payment.",
    "degraded": "The server speaks MCP, but no official client can finish connecting to it, or it refuses "
    "the login that it was given.",
    "down": "The server gave no usable MCP answer.",
    "unmeasured": "The check could not tell whether the server works, so it does not count for or against "
    "the server.",
}

# People read these plain names in place of an outcome's code, or before it.
OUTCOME_NAMES: dict[Outcome, str] = {
    "up": "Up",
    "gated": "Needs a login",
    "degraded": "Answers, but cannot be used",
    "down": "Down",
    "unmeasured": "Not measured",
}

REASONS = {
    "login_required": Reason(
        "gated",
        "The server wants a login. It answered with HTTP 401, asked for credentials or redirected to a "
        "sign-in page.",
        "If clients should be able to sign in by themselves, publish OAuth metadata and name it in the "
        "WWW-Authenticate header.",
        for_operator="To check what is behind the login, pass a key or token with --header.",
    ),
    "payment_required": Reason(
        "gated",
        "The server wants a payment. It answered with HTTP 402 and stated its terms in the x402 format.",
        "",
    ),
    "payment_unexplained": Reason(
        "gated",
        "The server wants a payment (HTTP 402), but does not state its terms in the x402 format.",
        "If clients should be able to pay by themselves, send x402 terms with the 402.",
    ),
    "forbidden": Reason(
        "gated",
        "The server itself, or its login gateway, refused access with HTTP 403.",
        "If a login would help, answer with 401 instead. If the server is meant to be open, check the "
        "firewall's rules.",
    ),
    "content_type_mismatch": Reason(
        "degraded",
        "The reply's Content-Type does not match its body, so clients cannot parse it.",
        "Label JSON as application/json and an event stream as text/event-stream.",
    ),
    "unterminated_event": Reason(
        "degraded",
        "The server ended its event stream without the blank line that completes the answer, so clients "
        "drop the answer.",
        "End every event with a blank line.",
    ),
    "invalid_envelope": Reason(
        "degraded",
        "The server's answer lacks the JSON-RPC version or the request's id, so clients cannot match it "
        "to their request.",
        'Send "jsonrpc": "2.0" and repeat the id unchanged.',
    ),
    "missing_result_type": Reason(
        "degraded",
        "The server speaks only MCP 2026-07-28 or later, but its results lack the resultType field that "
        "those versions require.",
        'Add "resultType": "complete" to every result.',
    ),
    "no_initialize": Reason(
        "degraded",
        "The server lists tools, but answers neither of the requests that clients start with: initialize "
        "and server/discover.",
        "Implement initialize, or server/discover for MCP 2026-07-28 and later.",
    ),
    "session_lost": Reason(
        "degraded",
        "The server issued a session and then did not recognise it.",
        "Share sessions between the server's instances, route each session to one instance, or run "
        "without sessions.",
    ),
    "single_session": Reason(
        "degraded",
        "The server accepts only one client. It refuses initialize because an earlier client has already "
        "sent that request.",
        "Create a transport for each session, or run without sessions.",
    ),
    "foreign_endpoint": Reason(
        "degraded",
        "The server tells clients to post their messages to another scheme, host or port, which clients "
        "refuse to do.",
        "Send a relative URI in the event stream's endpoint event.",
    ),
    "too_many_pages": Reason(
        "degraded",
        "The tool list has more pages than a check reads.",
        "Send larger pages, and leave nextCursor out of the last one.",
    ),
    "credentials_refused": Reason(
        "degraded",
        "The credentials that Muster was given were refused by the server, its login gateway or the "
        "service that issues its tokens.",
        "Renew the key or the OAuth client's secret.",
        for_operator="If the credentials come from a list that Muster watches, add that file again with "
        "`muster targets add`.",
    ),
    "no_token": Reason(
        "degraded",
        "Muster could not log in, because the service that issues tokens refused the connection or "
        "answered without a token.",
        "Check that the authorization server is running and issues tokens.",
        for_operator="Check the oauth_token_url column of your list.",
    ),
    "health_call_failed": Reason(
        "degraded",
        "The tool that Muster calls to test this server's health gave an error or no result.",
        "Check the tool, and the services that it depends on.",
        for_operator="Check the health_tool and health_arguments columns of your list.",
    ),
    "token_url_unreached": Reason(
        "unmeasured",
        "The service that issues tokens could not be reached or turned Muster away, so the server itself "
        "was not checked.",
        "Make sure that the authorization server can be reached from each place that checks are made from.",
        for_operator="Check the oauth_token_url column of your list.",
    ),
    "token_refused": Reason(
        "unmeasured",
        "The server refused the access token of Muster's sign-in. That may only mean that the token is too "
        "old, so Muster refreshes it and checks again.",
        "Nothing needs fixing unless this goes on.",
        for_operator="`muster login --list` shows whether the sign-in still works.",
    ),
    "invalid_url": Reason(
        "down",
        "The URL is not valid, so no request could be sent to it.",
        "Correct the URL where the server is listed.",
    ),
    "name_not_found": Reason(
        "down",
        "The host name does not exist in DNS, or has no address there.",
        "Check the spelling, the domain's registration and its A or AAAA record.",
    ),
    "dns_failure": Reason(
        "down",
        "The DNS look-up of the host name failed with an error (SERVFAIL).",
        "Check the domain's name servers and its DNSSEC signatures.",
    ),
    "connection_refused": Reason(
        "down",
        "Nothing listens on that port, so the connection was refused.",
        "Start the server, and check the port and the interface that it listens on.",
    ),
    "host_unreachable": Reason(
        "down",
        "A router on the way reported that the host cannot be reached.",
        "Check that the host is running and that DNS has its current address.",
    ),
    "connect_timeout": Reason(
        "down",
        "The host did not accept a connection in time.",
        "Check the firewall, and that DNS has the host's current address.",
    ),
    "connection_reset": Reason(
        "down",
        "The connection was closed before the reply was complete.",
        "Look for a crash in the server's log, or a proxy that cuts connections.",
    ),
    "tls_timeout": Reason(
        "down",
        "The host accepted the connection, but did not finish setting up encryption (the TLS handshake) "
        "in time.",
        "Check that this port serves TLS and that its proxy is not overloaded.",
    ),
    "tls_error": Reason(
        "down",
        "An encrypted connection could not be set up, because the TLS handshake failed.",
        "Serve TLS 1.2 or later for this host name on this port. If the port serves plain HTTP, start the "
        "URL with http://.",
    ),
    "certificate_expired": Reason(
        "down", "The server's certificate has expired.", "Renew the certificate, and reload the server."
    ),
    "certificate_not_yet_valid": Reason(
        "down",
        "The server's certificate is not valid yet, because its start date is in the future.",
        "Issue the certificate again, on a machine whose clock is right.",
    ),
    "certificate_wrong_name": Reason(
        "down",
        "The server's certificate is for another host name.",
        "Get a certificate that covers this host name.",
    ),
    "certificate_untrusted": Reason(
        "down",
        "The server's certificate is self-signed, or does not come from a trusted authority.",
        "Get a certificate from a public authority, and serve it with its full chain.",
        for_operator="To trust a private authority, give its root certificate with --ca-file or "
        "MUSTER_CA_FILE.",
    ),
    "read_timeout": Reason(
        "down",
        "The request was sent, but its answer did not arrive in time.",
        "If the server sleeps when idle, this request may have woken it: check again in a minute. Otherwise"
        " look for a stuck handler, or a proxy that buffers event streams.",
    ),
    "invalid_http": Reason(
        "down",
        "The reply is not valid HTTP/1.1, or its compression is broken.",
        "Check the URL's scheme and port, and any proxy that rewrites replies.",
    ),
    "server_error": Reason(
        "down",
        "The server or its proxy reported an error of its own (an HTTP 5xx status).",
        "Read the server's log. A 502, 503 or 504 usually means that the proxy cannot reach the server.",
    ),
    "waking_up": Reason(
        "down",
        "The reply says that the server is asleep, or still starting.",
        "Check again in a minute, since this request may have woken the server. If nothing changes, read "
        "its start-up log.",
    ),
    "wrong_path": Reason(
        "down",
        "There is no MCP endpoint at this path. The host answered with HTTP 404, 405 or 410.",
        "Use the MCP endpoint's full URL, which often ends in /mcp or /sse.",
    ),
    "deployment_gone": Reason(
        "down",
        "The hosting platform says that the server is stopped, disabled or not connected to this domain.",
        "Check the deployment, its bill and its domain with the platform. If the server has closed for "
        "good, remove it from where it is listed.",
    ),
    "host_rejected": Reason(
        "down",
        "The server rejects requests that are addressed to its own public name (in the Host header).",
        "Add that name to the allowed hosts in the server's protection against DNS rebinding.",
    ),
    "http_error": Reason(
        "down",
        "The server refused a valid request with an HTTP 4xx status.",
        "Check that proxies pass the body and the Accept, Content-Type and MCP headers unchanged.",
    ),
    "redirect": Reason(
        "down",
        "The server answered with a redirect that clients do not follow. For example, it leads to another "
        "host or port, goes from https to http, goes round in a loop, or uses 301, 302 or 303 for a "
        "POST.",
        "Use the URL that the redirect leads to. Behind a proxy, make the server trust X-Forwarded-Proto.",
    ),
    "not_mcp": Reason(
        "down",
        "Something answers at this URL, but it is not an MCP server. It is a web page or another kind of "
        "API.",
        "Use the URL of the MCP endpoint itself.",
    ),
    "no_endpoint_event": Reason(
        "down",
        "The server opened an event stream, but never sent the endpoint event, which tells clients where "
        "to post their messages.",
        "Send the endpoint event first, and turn off buffering in the proxy.",
    ),
    "empty_response": Reason(
        "down",
        "The server accepted a request, but its reply held no answer.",
        "Send the answer in the reply to the request's own POST.",
    ),
    "invalid_json": Reason(
        "down",
        "The reply is not valid JSON.",
        "Serialise with a JSON library, and check that Content-Length counts bytes.",
    ),
    "invalid_result": Reason(
        "down",
        "The server's answer lacks a field that clients require, or has a field of the wrong type.",
        "Correct the field that the check's detail names. Send an empty list as [], never as null.",
    ),
    "rpc_error": Reason(
        "down",
        "The server answered a valid request with a JSON-RPC error.",
        "Read the error in the check's detail, and look for its cause in the server's log.",
    ),
    "too_large": Reason(
        "down",
        "A reply or a list is larger than a check reads.",
        "End the stream after the answer, or send less.",
    ),
    "too_deep": Reason(
        "down",
        "The JSON in a reply is nested more deeply than a check reads.",
        "Flatten the schemas, and use $ref for parts that recur.",
    ),
    "throttled": Reason(
        "unmeasured",
        'The server answered "too many requests" (HTTP 429) before the check had learned anything.',
        "Exempt the MusterProbe user agent from the server's rate limit.",
        for_operator="Wait before you check again. To make Muster check each host less often, lower "
        "MUSTER_HOST_RATE.",
    ),
    "edge_blocked": Reason(
        "unmeasured",
        "A bot challenge or a firewall answered in the server's place.",
        "Exempt the endpoint's path from bot protection, since MCP clients cannot solve challenges either.",
    ),
    "unexplained_refusal": Reason(
        "unmeasured",
        "The request was refused (HTTP 402, 403 or 451) with no sign of a running server behind the "
        "refusal. Deployments that have been shut down answer like this too.",
        "If a login would help, answer with 401. If a payment would, answer with 402 and the terms. "
        "Otherwise check the route, and let the MusterProbe user agent through the firewall.",
    ),
    "client_certificate_required": Reason(
        "unmeasured",
        "The server accepts only clients that show a TLS certificate (mutual TLS). Muster has none, so it "
        "cannot tell whether an MCP server works behind that demand.",
        "Give each client a certificate that the server trusts. If any MCP client should be able to "
        "connect, make the client certificate optional and use a login instead.",
        for_operator="To check the server, use a local proxy that adds the client certificate.",
    ),
    "intercepted": Reason(
        "unmeasured",
        "A proxy, a web filter or a login page on the network that the check was made from answered in "
        "the server's place.",
        "The server needs no change, because the fault was on the side of the check. Check again later.",
        for_operator="Give the machine that makes the check direct access to the internet.",
    ),
    "address_refused": Reason(
        "unmeasured",
        "The server's address is private, so Muster did not connect to it.",
        "To have the server checked from the internet, give it a public address.",
        for_operator="To check a network of your own, add its range to --allow-networks or "
        "MUSTER_ALLOW_NETWORKS.",
    ),
    "no_route": Reason(
        "unmeasured",
        "The network that the check was made from has no route to the server's address.",
        "If the server has only an IPv6 address, give it an IPv4 address too. Otherwise check again later.",
        for_operator="Check the network, firewall and IPv6 support of the machine that makes the check.",
    ),
    "resolver_unreachable": Reason(
        "unmeasured",
        "The DNS resolver that Muster uses did not answer, or refused to look up the name.",
        "The server needs no change, because the fault was on the side of the check. Check again later.",
        for_operator="Check the resolver of the machine that makes the check, or name another in "
        "MUSTER_DNS_SERVERS.",
    ),
    "out_of_resources": Reason(
        "unmeasured",
        "Muster ran out of open files, memory or temporary disk space during the check.",
        "The server needs no change, because the fault was on the side of the check. Check again later.",
        for_operator="Raise the limit that was reached, or lower MUSTER_CONCURRENCY.",
    ),
    "probe_stalled": Reason(
        "unmeasured",
        "Muster itself was too busy to finish the check in time.",
        "The server needs no change, because the fault was on the side of the check. Check again later.",
        for_operator="Give Muster more CPU, or lower MUSTER_CONCURRENCY.",
    ),
    "probe_error": Reason(
        "unmeasured",
        "The check failed because of an error in Muster.",
        "The server needs no change, because the fault was on the side of the check. Check again later.",
        for_operator="Report this as a bug in Muster, with the check's detail and the line from the log.",
    ),
}
