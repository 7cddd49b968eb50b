"""Lists the signs by which platforms, CDNs, firewalls and sign-in services are recognised in a reply.

docs/reference/platforms.md lists these vendors for readers.

A sign is a regular expression, searched in the reply as `refusals.as_text` spells it, in lower case:

    http 403
    host: mcp.example.org
    server: cloudflare

    error code: 1000

So `\\nname:` finds a header. Begin a sign with plain text, which makes the search quick. Where a sign is a
tuple of expressions, all of them must be found.

A sign must hold something that only its vendor sends: a header of its own, or a page in its own wording.
Words that any server might use, such as "request blocked", need `MARKED` beside them. A CDN marks the
server's own replies too, so its signs also need the form of its error page.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

Sign = str | tuple[str, ...]

MARKED = "<marked>"
"""Among the patterns for a vendor's page, this placeholder matches any of the vendor's headers or domains."""
JSON = r"\n\n\s*[{\[]"
"""Ending a vendor's tuple of patterns with this one lets the patterns match a JSON body.

Other patterns skip JSON bodies, because a server's own JSON may quote a vendor's error page.
"""
_REFUSAL = r"\Ahttp [45]"


class Vendor(NamedTuple):
    """Describes how to recognise one platform, CDN, firewall or sign-in service, and its error pages."""

    role: Literal["platform", "cdn", "bot wall", "firewall", "filter", "sign-in"]
    """What the vendor does. A bot wall blocks certain clients, and a firewall blocks certain requests."""
    marks: str = ""
    """The vendor adds these headers to its replies. Each is a name or `name=text`, with + for a space."""
    domains: str = ""
    """A host is served by this vendor if its name, or one of its CNAMEs, is under one of these domains.

    A domain has two or three labels, or is like `ecs.*.on.aws`, where the star stands for a cloud's region.
    """
    blocked: Sequence[Sign] = ()
    """These patterns match the vendor's reply to a client that it blocks."""
    gone: Sequence[Sign] = ()
    """These patterns match the vendor's reply for a deployment that is stopped, disabled or not routed."""
    sign_in: Sequence[Sign] = ()
    """These patterns match the vendor's reply to a client that has not signed in."""
    waking: Sequence[Sign] = ()
    """These patterns match the vendor's reply while it starts a deployment that was asleep."""

    def marked_headers(self) -> list[tuple[str, str]]:
        """Return the headers that identify this vendor, each as a name and a text that its value contains."""
        marks = (mark.partition("=") for mark in self.marks.split())
        return [(name, text.replace("+", " ")) for name, _, text in marks]


def _cloudflare(codes: str) -> list[Sign]:
    """Return the patterns that match Cloudflare's errors with these numbers, in plain text, JSON or HTML."""
    leads = ("errorcode: ", 'cf-error-code">', r"error</span>\s*<span>")
    return [
        (rf"\n\nerror code: (?:{codes})\s*\Z", MARKED),
        (r'"cloudflare_error": ?true', rf'"error_code": ?(?:{codes})\b', JSON),
        *((r"cf-(?:error|wrapper)", rf"{lead}(?:{codes})\b") for lead in leads),
    ]


def _redirect_to(target: str) -> str:
    return rf"\nlocation: [^\n?]*(?:{target})"


def _redirect_to_host(domain: str) -> str:
    return rf"\nlocation: https?://(?!www\.)(?:[\w.-]+\.)?(?:{domain})[/?\n]"


_UNSATISFIED = "the request could not be satisfied"
_VERCEL_GONE = r"deployment_(?:disabled|blocked|deleted|paused|not_found)\b"

# Of two platforms or two CDNs that show in one reply, the first counts. Some platforms run on later ones.
VENDORS = {
    "vercel": Vendor(
        "platform",
        "x-vercel-id x-vercel-error x-vercel-mitigated server=vercel",
        "vercel.app now.sh vercel-dns.com",
        blocked=[r"\nx-vercel-mitigated: ", r"<title>vercel security checkpoint"],
        gone=[rf"\nx-vercel-error: {_VERCEL_GONE}", (rf"\n{_VERCEL_GONE}", MARKED)],
        sign_in=[_redirect_to(r"vercel\.com/sso-api")],
    ),
    "netlify": Vendor(
        "platform",
        "x-nf-request-id server=netlify",
        "netlify.app netlify.com",
        gone=[(r"\Ahttp 503", '"usage_exceeded"', MARKED, JSON), (r"\n\nnot found - request id: ", MARKED)],
    ),
    "render": Vendor(
        "platform",
        "rndr-id x-render-routing x-render-origin-server",
        "onrender.com",
        gone=[r"\nx-render-routing: (?:no-server|no-deploy|suspend)"],
        waking=[r"\nx-render-routing: hibernate(?!-rate-limited)", r"<title>render - application loading"],
    ),
    "railway": Vendor(
        "platform",
        "x-railway-request-id x-railway-edge x-railway-fallback server=railway",
        "railway.app",
        gone=[r"\Ahttp 404(?s:.*)\nx-railway-fallback: true"],
    ),
    "fly": Vendor("platform", "fly-request-id server=fly/", "fly.dev"),
    "heroku": Vendor(
        "platform",
        "server=heroku via=heroku-router via=vegur",
        "herokuapp.com herokudns.com",
        gone=[r"herokucdn\.com/error-pages/(?:no-such-app|maintenance-mode)"],
    ),
    "koyeb": Vendor("platform", domains="koyeb.app", gone=[(r"<title>[^<]{0,20}no active service", "koyeb")]),
    "digitalocean": Vendor(
        "platform",
        "x-do-app-origin x-do-orig-status",
        "ondigitalocean.app",
        gone=[r"\nx-do-failure-msg: no_healthy_upstream"],
    ),
    "deno-deploy": Vendor(
        "platform",
        "x-deno-error server=deno/",
        "deno.dev deno.net",
        gone=[r"\nx-deno-error: [^\n]*(?:deployment_not_found|usage_exceeded)"],
    ),
    "supabase": Vendor(
        "platform",
        "sb-project-ref sb-request-id sb-gateway-version",
        "supabase.co",
        gone=[(r"\Ahttp 540", "project paused"), ("service for this project is restricted", MARKED, JSON)],
    ),
    "hugging-face": Vendor(
        "platform",
        domains="hf.space",
        gone=[r"your space is in error, check its status on hf\.co", "the space is paused, ask a maintainer"],
        waking=[(r"preparing space|space is (?:sleeping|starting)", MARKED)],
    ),
    "modal": Vendor(
        "platform",
        "modal-function-call-id",
        "modal.run",
        gone=[r"\n\nmodal-http: [^\n]{0,80}(?:invalid function call|spend limit|stopped|disabled)"],
    ),
    "replit": Vendor(
        "platform",
        "replit-cluster",
        "replit.app replit.dev repl.co",
        gone=[(r"this app isn.{1,6}t live yet|run this app to see the results here", "replit", _REFUSAL)],
        sign_in=[_redirect_to(r"replit\.com/__replshield")],
    ),
    "ngrok": Vendor(
        "platform",
        "ngrok-error-code ngrok-agent-ips",
        "ngrok.app ngrok.dev ngrok.io ngrok-free.app ngrok-free.dev ngrok-cname.com",
        blocked=[r"err_ngrok_(?:3205|6024)\b"],
        gone=[(r"err_ngrok_(?:72[57]|320[08]|8012)\b", _REFUSAL)],
    ),
    "firebase": Vendor(
        "platform",
        domains="web.app firebaseapp.com",
        gone=[("<title>site not found", r"firebase\.google\.com/docs/hosting")],
    ),
    "cloud-run": Vendor(
        "platform",
        domains="run.app cloudfunctions.net",
        # Google's own page for a blocked country has the same sentence, but another heading.
        sign_in=[r"<h1>error: forbidden</h1>\s*<h2>your client does not have permission"],
    ),
    "google-cloud": Vendor(
        "platform", "server=google+frontend x-cloud-trace-context", "appspot.com googlehosted.com"
    ),
    # These three can send App Service's login header, or have a CNAME that leads to App Service.
    "azure-container-apps": Vendor(
        "platform", domains="azurecontainerapps.io", gone=["this container app is stopped or does not exist"]
    ),
    "azure-static-web-apps": Vendor("platform", domains="azurestaticapps.net"),
    "azure-api-management": Vendor("platform", domains="azure-api.net"),
    "azure-app-service": Vendor(
        "platform",
        "x-ms-forbidden-ip x-ms-middleware-request-id",
        "azurewebsites.net azurewebsites.us",
        blocked=[r"\nx-ms-forbidden-ip: ", "web app you have attempted to reach has blocked your access"],
        gone=[
            ("<title>(?:microsoft azure )?web app - unavailable", "this web app is stopped"),
            "error 403 - this web app is stopped",
            "web app you have attempted to reach is currently stopped",
            ("404 web site not found", "azure"),
        ],
        sign_in=[_redirect_to(r"/\.auth/login")],
    ),
    "aws-agentcore": Vendor("platform", domains="bedrock-agentcore.*.amazonaws.com"),
    "aws-amplify": Vendor("platform", domains="amplifyapp.com"),
    "aws-app-runner": Vendor("platform", domains="awsapprunner.com"),
    "aws-beanstalk": Vendor("platform", domains="elasticbeanstalk.com"),
    "aws-ecs": Vendor("platform", domains="ecs.*.on.aws"),
    "aws-lightsail": Vendor("platform", domains="amazonlightsail.com"),
    "aws-api-gateway": Vendor("platform", "x-amz-apigw-id apigw-requestid", "execute-api.*.amazonaws.com"),
    "aws-lambda": Vendor("platform", domains="lambda-url.*.on.aws"),
    "aws-s3": Vendor(
        "platform", "server=amazons3", gone=[(r"<code>(?:nosuchbucket|allaccessdisabled)</code>", MARKED)]
    ),
    "aws-load-balancer": Vendor("platform", "server=awselb", "elb.amazonaws.com elb.*.amazonaws.com"),
    "github-pages": Vendor(
        "platform",
        "server=github.com",
        "github.io",
        gone=[("there isn't a github pages site here", _REFUSAL)],
    ),
    "shopify": Vendor(
        "platform",
        "powered-by=shopify x-shopid",
        "myshopify.com",
        gone=[(r"this (?:store|shop) is (?:currently )?unavailable", MARKED, _REFUSAL)],
    ),
    "cloudflare": Vendor(
        "cdn",
        "cf-ray cf-mitigated server=cloudflare",
        "workers.dev pages.dev trycloudflare.com cdn.cloudflare.net",
        blocked=[
            r"\ncf-mitigated: ",
            r"<title>attention required! \| cloudflare",
            (r"<title>just a moment\.\.\.<", MARKED, _REFUSAL),
            *_cloudflare("100[5-9]|101[0-2]|1020|1106"),
        ],
        gone=[
            r"<title>(?:dns points to|cname cross-user banned|suspected phishing|direct ip access not)"
            r"[^<]*\| cloudflare",
            *_cloudflare("100[0-4]|101[468]|102[37]|103[34]|1042"),
        ],
    ),
    "cloudfront": Vendor(
        "cdn",
        "x-amz-cf-id server=cloudfront",
        "cloudfront.net",
        blocked=[(_UNSATISFIED, r"request blocked\.|distribution is configured to block access", MARKED)],
        gone=[(_UNSATISFIED, r"bad request\.|distribution is not configured to allow the http", MARKED)],
    ),
    "azure-front-door": Vendor(
        "cdn",
        "x-azure-ref",
        "azurefd.net azureedge.net",
        blocked=[(r"<h2>the request is blocked\.", MARKED)],
        gone=[r"find your azure front door service configuration"],
    ),
    "fastly": Vendor(
        "cdn",
        "x-fastly-request-id x-served-by=cache-",
        "fastly.net",
        gone=[("fastly error: unknown domain", _REFUSAL)],
    ),
    "akamai": Vendor(
        "cdn",
        "akamai-grn server=akamai",
        "akamaiedge.net edgekey.net edgesuite.net",
        blocked=[
            ("<title>access denied</title>", "reference&#32;&#35;"),
            ("<title>access denied</title>", r"reference #\d+\.[0-9a-f]+\.\d{10}\."),
        ],
    ),
    "imperva": Vendor("cdn", "x-iinfo", "incapdns.net impervadns.net", blocked=[r"incapsula incident id"]),
    "sucuri": Vendor(
        "cdn",
        "x-sucuri-id",
        blocked=[r"\nx-sucuri-block: ", r"<title>sucuri website firewall", r"sucuri_cloudproxy_js"],
    ),
    "ddos-guard": Vendor("cdn", "server=ddos-guard", blocked=["<title>ddos-guard</title>"]),
    "aws-waf": Vendor("bot wall", blocked=[r"\nx-amzn-waf-action: c"]),
    "anubis": Vendor("bot wall", blocked=[r'id="anubis_challenge"', r"/\.within\.website/[x?]"]),
    "datadome": Vendor(
        "bot wall",
        blocked=[
            (r"captcha-delivery\.com", _REFUSAL),
            (r'"url": ?"https://[\w.]*captcha-delivery\.com', JSON),
        ],
    ),
    "perimeterx": Vendor(
        "bot wall", blocked=[("px-captcha", _REFUSAL), r"perimeterx\.(?:com|net)/whywasiblocked"]
    ),
    "siteground": Vendor("bot wall", blocked=[r"\nsg-captcha: c", r"/\.well-known/sgcaptcha"]),
    "imunify360": Vendor(
        "bot wall",
        blocked=[
            "imunify360 bot-protection",
            (r'"message": ?"access denied by imunify360', JSON),
            ("<title>one moment, please", "while your request is being verified"),
        ],
    ),
    "radware": Vendor("bot wall", blocked=[_redirect_to_host(r"validate\.perfdrive\.com")]),
    "testcookie": Vendor("bot wall", blocked=[r"slowaes\.decrypt\("]),
    "safeline": Vendor("bot wall", blocked=[r"/\.safeline/"]),
    "alibaba-waf": Vendor("firewall", blocked=[(r"errors\.aliyun\.com", _REFUSAL), r"acw_sc__v2['\"]"]),
    "modsecurity": Vendor("firewall", blocked=[(r"error was generated by mod.?security", _REFUSAL)]),
    "wordfence": Vendor("firewall", blocked=[("generated by wordfence", _REFUSAL)]),
    "f5": Vendor("firewall", blocked=[r"the requested url was rejected\. please consult"]),
    "squid": Vendor("filter", blocked=[r"\nx-squid-error: err_access_denied"]),
    "fortiguard": Vendor("filter", blocked=[(r"fortiguard (?:web filter|intrusion prevention)", "blocked")]),
    "zscaler": Vendor("filter", blocked=[r"\nserver: zscaler"]),
    "cloudflare-access": Vendor(
        "sign-in", sign_in=[r"\Ahttp 403(?s:.*)\ncf-access-domain: ", _redirect_to(r"/cdn-cgi/access/login")]
    ),
    "google-iap": Vendor(
        "sign-in",
        sign_in=[r"\Ahttp [34]0[23](?s:.*)\nx-goog-iap-generated-response: "],
    ),
    "entra": Vendor("sign-in", sign_in=[_redirect_to_host(r"login\.microsoftonline\.com|b2clogin\.com")]),
    "cognito": Vendor("sign-in", sign_in=[_redirect_to_host(r"amazoncognito\.com")]),
    "okta": Vendor("sign-in", sign_in=[_redirect_to_host(r"[\w-]+\.(?:okta|auth0)\.com")]),
    "oauth2-proxy": Vendor(
        "sign-in", sign_in=[('action="/oauth2/start"', _REFUSAL), _redirect_to("/oauth2/start")]
    ),
    "authentik": Vendor("sign-in", sign_in=[_redirect_to(r"/outpost\.goauthentik\.io/")]),
    "pomerium": Vendor("sign-in", sign_in=[_redirect_to(r"/\.pomerium/")]),
}
