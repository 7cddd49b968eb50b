"""The signs of those that MCP servers stand behind. docs/platforms.md lists them for readers.

A sign is a regular expression, searched in the reply as `refusals.as_text` spells it, in lower case:

    http 403
    server: cloudflare

    error code: 1000

So `\nname:` finds a header. Begin a sign with plain text, which makes the search quick.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple


class Vendor(NamedTuple):
    role: Literal["platform", "cdn", "bot wall", "firewall", "filter", "sign-in"]
    """A bot wall judges the client, and a firewall what each request holds."""
    marks: str = ""
    """Headers that it adds to any reply: a name, or `name=text` if the value must hold that text."""
    domains: str = ""
    """Of the host, or of a CNAME."""
    blocked: Sequence[str] = ()
    """Its reply to a client that it keeps out."""
    gone: Sequence[str] = ()
    """Its reply for a deployment that is stopped, disabled or not routed."""
    sign_in: Sequence[str] = ()
    """Its reply to a client that has not signed in."""


def _cloudflare(codes: str) -> list[str]:
    """Cloudflare gives an error's number in plain text, JSON or HTML, as the request accepts."""
    leads = ("error code: ", '"error_code": ?', "errorcode: ", 'cf-error-code">', r"error</span>\s*<span>")
    return [rf"{lead}(?:{codes})\b" for lead in leads]


def _redirect_to(target: str) -> str:
    return rf"\nlocation: [^\n?]*(?:{target})"


# Of two platforms or two CDNs that show in one reply, the first counts. Some platforms run on later ones.
VENDORS = {
    "vercel": Vendor(
        "platform",
        "x-vercel-id x-vercel-error x-vercel-mitigated server=vercel",
        "vercel.app now.sh vercel-dns.com",
        blocked=[r"\nx-vercel-mitigated: ", r"<title>vercel security checkpoint"],
        gone=[r"\n(?:x-vercel-error: )?deployment_(?:disabled|blocked|deleted|paused|not_found)\b"],
        sign_in=[_redirect_to(r"vercel\.com/sso-api")],
    ),
    "netlify": Vendor(
        "platform",
        "x-nf-request-id server=netlify",
        "netlify.app netlify.com",
        gone=[r'\nserver: netlify\n(?s:.{0,999})"usage_exceeded"', r"not found - request id: "],
    ),
    "render": Vendor(
        "platform",
        "rndr-id x-render-routing x-render-origin-server",
        "onrender.com",
        gone=[r"\nx-render-routing: (?:no-server|no-deploy|suspend)"],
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
    "koyeb": Vendor("platform", domains="koyeb.app", gone=[r"<title>[^<]{0,20}no active service"]),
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
        "sb-project-ref sb-request-id",
        "supabase.co",
        gone=[r"project paused\. please unpause", r"service for this project is restricted"],
    ),
    "hugging-face": Vendor(
        "platform", domains="hf.space", gone=[r"your space is in error", r"the space is paused"]
    ),
    "modal": Vendor(
        "platform",
        "modal-function-call-id",
        "modal.run",
        gone=[r"modal-http: [^\n]{0,80}(?:invalid function call|spend limit|stopped|disabled)"],
    ),
    "replit": Vendor(
        "platform",
        "replit-cluster",
        "replit.app replit.dev repl.co",
        gone=[r"this app isn.{1,6}t live yet", r"run this app to see the results here"],
        sign_in=[_redirect_to(r"replit\.com/__replshield")],
    ),
    "ngrok": Vendor(
        "platform",
        "ngrok-error-code ngrok-agent-ips",
        "ngrok.app ngrok.dev ngrok.io ngrok-free.app ngrok-free.dev ngrok-cname.com",
        blocked=[r"err_ngrok_(?:3205|6024)\b"],
        gone=[r"err_ngrok_(?:72[57]|320[08]|8012)\b"],
    ),
    "firebase": Vendor(
        "platform", domains="web.app firebaseapp.com", gone=[r"firebase\.google\.com/docs/hosting"]
    ),
    "cloud-run": Vendor(
        "platform",
        domains="run.app cloudfunctions.net",
        # Google's own page for a blocked country has the same sentence, but another heading.
        sign_in=[r"<h1>error: forbidden</h1>\s*<h2>your client does not have permission"],
    ),
    "google-cloud": Vendor(
        "platform", "server=frontend x-cloud-trace-context", "appspot.com googlehosted.com"
    ),
    "azure-app-service": Vendor(
        "platform",
        "x-ms-forbidden-ip x-ms-middleware-request-id",
        "azurewebsites.net",
        blocked=[r"\nx-ms-forbidden-ip: ", r"attempted to reach has blocked your access"],
        gone=[
            r"this web app is stopped",
            r"attempted to reach is currently stopped",
            r"404 web site not found",
        ],
        sign_in=[_redirect_to(r"/\.auth/login")],
    ),
    "azure-container-apps": Vendor(
        "platform", domains="azurecontainerapps.io", gone=[r"this container app is stopped"]
    ),
    "aws-api-gateway": Vendor("platform", "x-amz-apigw-id apigw-requestid"),
    "aws-lambda": Vendor("platform", domains="on.aws"),
    "aws-s3": Vendor(
        "platform", "server=amazons3", gone=[r"<code>(?:nosuchbucket|allaccessdisabled)</code>"]
    ),
    "aws-load-balancer": Vendor("platform", "server=awselb", "elb.amazonaws.com"),
    "github-pages": Vendor(
        "platform", "server=github.com", "github.io", gone=[r"there isn't a github pages site here"]
    ),
    "shopify": Vendor(
        "platform",
        "powered-by=shopify x-shopid",
        "myshopify.com",
        gone=[r"this (?:store|shop) is (?:currently )?unavailable"],
    ),
    "cloudflare": Vendor(
        "cdn",
        "cf-ray cf-mitigated server=cloudflare",
        "workers.dev pages.dev trycloudflare.com cdn.cloudflare.net",
        blocked=[
            r"\ncf-mitigated: ",
            r"<title>(?:just a moment\.\.\.<|attention required! \| cloudflare)",
            *_cloudflare("100[5-9]|101[0-2]|1020|1106"),
        ],
        gone=[
            r"<title>(?:dns points to|cname cross-user banned|suspected phishing|direct ip access not)",
            *_cloudflare("100[0-4]|101[468]|102[37]|103[34]|1042"),
        ],
    ),
    "cloudfront": Vendor(
        "cdn",
        "x-amz-cf-id server=cloudfront",
        "cloudfront.net",
        blocked=[r"\nrequest blocked\.", r"distribution is configured to block access"],
        gone=[
            r"could not be satisfied(?s:.{0,500})bad request\.",
            r"distribution is not configured to allow the http",
        ],
    ),
    "azure-front-door": Vendor(
        "cdn",
        "x-azure-ref",
        "azurefd.net azureedge.net",
        blocked=[r"<h2>the request is blocked\."],
        gone=[r"find your azure front door service configuration"],
    ),
    "fastly": Vendor(
        "cdn", "x-fastly-request-id x-served-by=cache-", "fastly.net", gone=[r"fastly error: unknown domain"]
    ),
    "akamai": Vendor(
        "cdn",
        "akamai-grn server=akamai",
        "akamaiedge.net edgekey.net edgesuite.net",
        blocked=[r"<title>access denied</title>(?s:.{0,999})reference(?:&#32;&#35;| #)"],
    ),
    "imperva": Vendor("cdn", "x-iinfo", "incapdns.net impervadns.net", blocked=[r"incapsula incident id"]),
    "sucuri": Vendor(
        "cdn",
        "x-sucuri-id",
        blocked=[r"\nx-sucuri-block: ", r"<title>sucuri website firewall", r"sucuri_cloudproxy_js"],
    ),
    "ddos-guard": Vendor("cdn", "server=ddos-guard", blocked=[r"<title>ddos-guard"]),
    "aws-waf": Vendor("bot wall", blocked=[r"\nx-amzn-waf-action: c"]),
    "anubis": Vendor("bot wall", blocked=[r"anubis_challenge", r"/\.within\.website/[x?]"]),
    "datadome": Vendor("bot wall", blocked=[r"captcha-delivery\.com"]),
    "perimeterx": Vendor("bot wall", blocked=[r"px-captcha", r"perimeterx\.(?:com|net)/whywasiblocked"]),
    "siteground": Vendor("bot wall", blocked=[r"\nsg-captcha: c", r"/\.well-known/sgcaptcha"]),
    "imunify360": Vendor("bot wall", blocked=[r"imunify360 bot-protection", r"<title>one moment, please"]),
    "radware": Vendor("bot wall", blocked=[_redirect_to(r"validate\.perfdrive\.com")]),
    "testcookie": Vendor("bot wall", blocked=[r"slowaes\.decrypt\("]),
    "safeline": Vendor("bot wall", blocked=[r"/\.safeline/"]),
    "alibaba-waf": Vendor("firewall", blocked=[r"errors\.aliyun\.com", r"acw_sc__v2['\"]"]),
    "modsecurity": Vendor("firewall", blocked=[r"error was generated by mod.?security"]),
    "wordfence": Vendor("firewall", blocked=[r"generated by wordfence"]),
    "f5": Vendor("firewall", blocked=[r"the requested url was rejected\. please consult"]),
    "squid": Vendor("filter", blocked=[r"\nx-squid-error: err_access_denied"]),
    "fortiguard": Vendor("filter", blocked=[r"fortiguard (?:web filter|intrusion prevention)"]),
    "zscaler": Vendor("filter", blocked=[r"\nserver: zscaler"]),
    "cloudflare-access": Vendor(
        "sign-in", sign_in=[r"\Ahttp 403(?s:.*)\ncf-access-domain: ", _redirect_to(r"/cdn-cgi/access/login")]
    ),
    "google-iap": Vendor(
        "sign-in",
        sign_in=[
            r"\Ahttp [34]0[23](?s:.*)\nx-goog-iap-generated-response: ",
            _redirect_to(r"accounts\.google\.com"),
        ],
    ),
    "entra": Vendor("sign-in", sign_in=[_redirect_to(r"login\.microsoftonline\.com|\.b2clogin\.com")]),
    "cognito": Vendor("sign-in", sign_in=[_redirect_to(r"\.amazoncognito\.com")]),
    "okta": Vendor("sign-in", sign_in=[_redirect_to(r"\.(?:okta|auth0)\.com")]),
    "oauth2-proxy": Vendor("sign-in", sign_in=[r'action="/oauth2/start"', _redirect_to("/oauth2/start")]),
    "authentik": Vendor("sign-in", sign_in=[_redirect_to(r"/outpost\.goauthentik\.io/")]),
    "pomerium": Vendor("sign-in", sign_in=[_redirect_to(r"/\.pomerium/")]),
}
