"""Every outcome, reason and finding, defined once.

The command, the pages and docs/reference/outcomes.md read these.

A code is public and stable: add new ones, but never rename one or change what it means.
"""

from typing import NamedTuple

from muster_core.records.check import Outcome
from muster_core.records.findings import FINDINGS

__all__ = ["FINDINGS", "OUTCOMES", "OUTCOME_NAMES", "REASONS"]


class Reason(NamedTuple):
    outcome: Outcome
    """A `down` reason gives `degraded` once the server has shown that it speaks MCP."""
    meaning: str
    fix: str


OUTCOMES: dict[Outcome, str] = {
    "up": "An official client can connect and list what the server offers. A warning names any that cannot.",
    "gated": "The server or its login gateway answers, and wants a login or a payment.",
    "degraded": "The server speaks MCP, but no official client can finish, or it refuses the given login.",
    "down": "No usable MCP answer came.",
    "unmeasured": "Nothing was learned about the server.",
}

# What people read in place of an outcome's code, or before it.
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
        "The server wants a login: it answered 401, asked for credentials or redirected to a sign-in.",
        "None is needed. To let clients sign in unaided, publish OAuth metadata and name it in WWW-"
        "Authenticate.",
    ),
    "payment_required": Reason(
        "gated", "The server answered 402 with x402 payment terms.", "None is needed."
    ),
    "payment_unexplained": Reason(
        "gated",
        "The server itself answered 402, without x402 terms.",
        "To let clients pay unaided, send x402 terms.",
    ),
    "forbidden": Reason(
        "gated",
        "The server itself, or its login gateway, answered 403.",
        "If a login would help, answer 401. If the server is meant to be open, check the firewall's rules.",
    ),
    "content_type_mismatch": Reason(
        "degraded",
        "The reply's Content-Type does not match its body, so clients cannot parse it.",
        "Label JSON as application/json and an event stream as text/event-stream.",
    ),
    "unterminated_event": Reason(
        "degraded",
        "The stream ended before the blank line that completes the answer's event, so clients drop it.",
        "End every event with a blank line.",
    ),
    "invalid_envelope": Reason(
        "degraded",
        "A result lacks the JSON-RPC version or the request's id, so clients never match it.",
        'Send "jsonrpc": "2.0" and repeat the id unchanged.',
    ),
    "missing_result_type": Reason(
        "degraded",
        "The server speaks only the modern era, but its results lack resultType.",
        'Add "resultType": "complete" to every result.',
    ),
    "no_initialize": Reason(
        "degraded",
        "The server lists tools, but neither initialize nor server/discover works, so clients cannot start.",
        "Implement initialize, or the modern era with server/discover.",
    ),
    "session_lost": Reason(
        "degraded",
        "The server twice did not know a session that it had just issued.",
        "Share sessions between instances, route each session to one instance, or run stateless.",
    ),
    "single_session": Reason(
        "degraded",
        "The server refuses initialize because an earlier client has sent one.",
        "Create a transport for each session, or run stateless.",
    ),
    "foreign_endpoint": Reason(
        "degraded",
        "The endpoint event points outside the stream's origin, which clients refuse.",
        "Send a relative URI in the endpoint event.",
    ),
    "too_many_pages": Reason(
        "degraded",
        "The tool list was still going on at the limit of pages.",
        "Send larger pages, and leave nextCursor out of the last one.",
    ),
    "credentials_refused": Reason(
        "degraded",
        "The server, its gateway or its token URL refused the credentials that the operator gave.",
        "Renew the key or the client's secret, and add its file again.",
    ),
    "no_token": Reason(
        "degraded",
        "The token URL refused the connection, or answered without a token.",
        "Check the authorization server, and the listing's oauth_token_url.",
    ),
    "health_call_failed": Reason(
        "degraded",
        "The tool that the operator named as a health check gave no result, or an error.",
        "Check what the tool depends on, and the listing's health_tool and health_arguments.",
    ),
    "token_url_unreached": Reason(
        "unmeasured",
        "The token URL could not be reached, or turned the probe away, so the server was not asked.",
        "Check the listing's oauth_token_url, and that the regions may reach it.",
    ),
    "invalid_url": Reason("down", "The URL cannot be requested.", "Correct the URL in its listing."),
    "name_not_found": Reason(
        "down",
        "The host name does not exist, or has no address.",
        "Check the spelling, the domain's registration and its A or AAAA record.",
    ),
    "dns_failure": Reason(
        "down",
        "The resolver answered, but could not resolve the name (SERVFAIL).",
        "Check the domain's name servers and its DNSSEC signatures.",
    ),
    "connection_refused": Reason(
        "down",
        "Nothing listens on that port.",
        "Start the server, and check the port and the interface that it listens on.",
    ),
    "host_unreachable": Reason(
        "down",
        "A router on the way reported that the host cannot be reached.",
        "Check that the machine is running and that DNS has its current address.",
    ),
    "connect_timeout": Reason(
        "down",
        "The host did not accept a connection in time.",
        "Check the firewall, and that DNS has the machine's current address.",
    ),
    "connection_reset": Reason(
        "down",
        "The connection was closed before the reply was complete.",
        "Look for a crash in the server's log, or a proxy that cuts connections.",
    ),
    "tls_timeout": Reason(
        "down",
        "The host accepted the connection, but did not finish the TLS handshake in time.",
        "Check that this port serves TLS and that its proxy is not overloaded.",
    ),
    "tls_error": Reason(
        "down",
        "The TLS handshake failed.",
        "Serve TLS 1.2 or later for this host name on this port, or list the URL as http.",
    ),
    "certificate_expired": Reason("down", "The certificate has expired.", "Renew it, and reload the server."),
    "certificate_not_yet_valid": Reason(
        "down",
        "The certificate's validity has not begun.",
        "Issue it again, on a machine whose clock is right.",
    ),
    "certificate_wrong_name": Reason(
        "down", "The certificate is for another host name.", "Get one that covers this name."
    ),
    "certificate_untrusted": Reason(
        "down",
        "The certificate is self-signed, or its chain does not lead to a trusted root.",
        "Serve the full chain from a public authority. For a private one, set MUSTER_CA_FILE.",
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
        "The server or its proxy answered with a 5xx status.",
        "Read the server's log. A 502, 503 or 504 usually means that the proxy cannot reach it.",
    ),
    "waking_up": Reason(
        "down",
        "The reply says that the server is asleep, or still starting.",
        "Check again in a minute, since this request may have woken it. If it stays so, read its start-up "
        "log.",
    ),
    "wrong_path": Reason(
        "down",
        "There is no MCP endpoint at this path (404, 405 or 410).",
        "List the endpoint's full URL. It often ends in /mcp or /sse.",
    ),
    "deployment_gone": Reason(
        "down",
        "The hosting platform says that the deployment is stopped, disabled or not routed.",
        "Check the deployment, its bill and its domain with the platform. If it is over, unlist it.",
    ),
    "host_rejected": Reason(
        "down",
        "The server rejects its own public name in the Host header.",
        "Add that name to the allowed hosts of its DNS rebinding protection.",
    ),
    "http_error": Reason(
        "down",
        "The server refused a valid request with another 4xx status.",
        "Check that proxies pass the body and the Accept, Content-Type and MCP headers unchanged.",
    ),
    "redirect": Reason(
        "down",
        "A redirect leaves the origin, has no target, is the third in a row, or is 301 to 303 for a POST.",
        "List the final URL. Behind a proxy, make the server trust X-Forwarded-Proto.",
    ),
    "not_mcp": Reason(
        "down",
        "Something answers, but it is a web page or another kind of API.",
        "List the URL of the MCP endpoint itself.",
    ),
    "no_endpoint_event": Reason(
        "down",
        "A GET opened an event stream, but no endpoint event came.",
        "Send that event first, and turn off buffering in the proxy.",
    ),
    "empty_response": Reason(
        "down",
        "A request was accepted, but its reply held no answer.",
        "Send the answer in the reply to the request's own POST.",
    ),
    "invalid_json": Reason(
        "down",
        "The reply is not valid JSON.",
        "Serialise with a JSON library, and check that Content-Length counts bytes.",
    ),
    "invalid_result": Reason(
        "down",
        "A result lacks a field that clients require, or has one of the wrong type.",
        "Correct the field that the detail names. An empty list is [], never null.",
    ),
    "rpc_error": Reason(
        "down",
        "The server answered a valid request with a JSON-RPC error.",
        "Read the error in the detail, and the server's log.",
    ),
    "too_large": Reason(
        "down",
        "A reply or a list went past one of the probe's limits on size.",
        "End the stream, or send less.",
    ),
    "too_deep": Reason(
        "down",
        "A reply's JSON is nested past the probe's limit.",
        "Flatten the schemas, with $ref for parts that recur.",
    ),
    "throttled": Reason(
        "unmeasured",
        "The server answered 429 before anything was learned.",
        "Operators: lower MUSTER_HOST_RATE. Owners: exempt the MusterProbe user agent.",
    ),
    "edge_blocked": Reason(
        "unmeasured",
        "A bot challenge or a firewall answered in the server's place.",
        "Exempt the endpoint's path from bot protection: MCP clients cannot solve challenges either.",
    ),
    "unexplained_refusal": Reason(
        "unmeasured",
        "A 402, 403 or 451 shows no way in and no sign of a live server. Dead deployments give these too.",
        "If a login or a payment would help, answer 401, or 402 with terms. Otherwise check the route, and "
        "let the MusterProbe user agent through the firewall.",
    ),
    "intercepted": Reason(
        "unmeasured",
        "A proxy, a web filter or a network's login page answered in the server's place.",
        "Give this machine direct access to the internet.",
    ),
    "address_refused": Reason(
        "unmeasured",
        "The address is not public, so the probe did not connect.",
        "To probe a network of your own, add it to MUSTER_ALLOW_NETWORKS.",
    ),
    "no_route": Reason(
        "unmeasured",
        "This machine has no route to the address.",
        "Check this machine's network, firewall and IPv6 support.",
    ),
    "resolver_unreachable": Reason(
        "unmeasured",
        "This machine's DNS resolver did not answer, or refused to.",
        "Check this machine's resolver, or set MUSTER_DNS_SERVERS.",
    ),
    "out_of_resources": Reason(
        "unmeasured",
        "This machine ran out of file descriptors, memory or temporary disk space.",
        "Raise the limit, or lower MUSTER_CONCURRENCY.",
    ),
    "probe_stalled": Reason(
        "unmeasured",
        "Time ran out while the probe itself was held up.",
        "Give the worker more CPU, or lower MUSTER_CONCURRENCY.",
    ),
    "probe_error": Reason(
        "unmeasured",
        "The probe failed with an error of its own.",
        "Report it as a bug in Muster, with the detail and the log line.",
    ),
}
