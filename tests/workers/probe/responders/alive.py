"""What comes back from a live server, its login or a wall before it, and look-alikes of a dead one."""

from tests.workers.probe.responders.replies import (
    AWS,
    CLOUDFLARE,
    CLOUDFRONT,
    S3,
    UVICORN,
    VERCEL,
    data,
    moved,
    page,
    rpc,
    text,
)
from tests.workers.probe.servers import answers, error, handshake, tool, welcome
from tests.workers.probe.wire import HTML, JSON, reply

GATED = {
    "caller's account": rpc(402, "This account is paused until you top it up"),
    "caller's quota": data(402, {"error": "Account has reached its limit", "upgrade_url": "/plans"}),
    "401 that names its host": data(401, {"host": "a.example", "error": "invalid token"}),
    "challenge that names its host": text(
        401, "Access to this host is denied", {"WWW-Authenticate": "Basic"}
    ),
    "key or disabled account": data(403, {"error": "Invalid API key, or the account is disabled"}),
    "no anonymous use": rpc(403, "Anonymous access to this server is disabled"),
    "key by header or environment": rpc(
        200, "Missing API key: set the env var, or send an Authorization header"
    ),
    "login for a session": rpc(400, "Authentication required to start a session"),
    "key in the error's data": data(
        200,
        {
            "jsonrpc": "2.0",
            "id": 1,
            "error": {"code": -32600, "message": "Refused", "data": "API key is missing"},
        },
    ),
    "401 as the error's code": rpc(200, "Acceso denegado", 401),
    "challenge at 200": error(-32001, 200, headers=JSON | {"WWW-Authenticate": "Bearer"}),
    "bare message": data(200, {"message": "An API key is required"}),
    "tool error": answers(isError=True, content=[{"type": "text", "text": "An API key is required"}]),
    "unknown key at 404": data(404, {"error": "API key not found"}),
    "flask page": page(400, "400 Bad Request", "<p>Missing API key</p>"),
    "client certificate": page(400, "400 No required SSL certificate was sent"),
    "spring": moved("/oauth2/authorization/keycloak"),
    "codespaces": moved("https://github.dev/pf-signin?id=a"),
    "portal that keeps the path": moved("https://auth.example.com/mcp?rd=https%3A%2F%2Fa.example"),
    "price in words": text(402, "Send 0.01 USDC to use this server"),
    "cloudflare access": moved(
        "https://acme.cloudflareaccess.com/cdn-cgi/access/login/a.example?kid=1", headers=CLOUDFLARE
    ),
    "cloudflare access refusal": page(
        403,
        "Error ・ Cloudflare Access",
        "Forbidden",
        CLOUDFLARE | {"cf-access-domain": "a.example", "cf-access-aud": "ab"},
    ),
    "vercel protection": page(
        401, "Authentication Required", "", VERCEL | {"Set-Cookie": "_vercel_sso_nonce=a"}
    ),
    "entra": moved(
        "https://login.microsoftonline.com/t/oauth2/v2.0/authorize?client_id=a&response_type=code"
    ),
    "easy auth": moved("/.auth/login/aad?post_login_redirect_uri=/mcp"),
    "oauth2 proxy": page(
        403,
        "Sign In",
        '<form action="/oauth2/start"><button>Sign in with Google</button></form>Secured with OAuth2 Proxy',
    ),
    "next auth": moved("/api/auth/signin?callbackUrl=%2Fmcp", 307),
    "devise": moved("/users/sign_in"),
    "authelia": moved("https://auth.example.com/?rd=https%3A%2F%2Fa.example%2Fmcp&rm=POST", 303),
    "authentik": moved("/outpost.goauthentik.io/start?rd=%2Fmcp"),
    "saml": moved("https://idp.example.edu/idp/profile/SAML2/Redirect/SSO?SAMLRequest=abc"),
    "wordpress": moved("/wp-login.php?redirect_to=%2Fmcp"),
    "fastapi bearer": data(403, {"detail": "Not authenticated"}, UVICORN),
    "django rest": data(403, {"detail": "Authentication credentials were not provided."}),
    "fastapi header": data(
        422,
        {"detail": [{"type": "missing", "loc": ["header", "x-api-key"], "msg": "Field required"}]},
        UVICORN,
    ),
    "google key": data(
        403,
        {
            "error": {
                "code": 403,
                "message": "Method doesn't allow unregistered callers. Please use API Key.",
            }
        },
    ),
    "slack style": data(200, {"ok": False, "error": "not_authed"}),
    "code in the body": data(200, {"status": "0", "info": "INVALID_USER_KEY", "infocode": "10001"}),
    "401 in the body": data(200, {"code": 401, "msg": "未登录", "data": None}),
    "rpc unauthorized": rpc(200, "Unauthorized", -32001),
    "400 for a header": text(400, "missing required Authorization header"),
    "key in the query": rpc(400, "Please provide your apiKey as a query parameter"),
    "expired account key": data(401, {"error": "Invalid API key, or the account has been suspended"}),
    "login with a host in it": data(
        401, {"error": "Missing token. Not allowed on this host without one."}, {"WWW-Authenticate": "Bearer"}
    ),
    "l402": text(402, "payment required", {"WWW-Authenticate": 'L402 macaroon="a", invoice="lnbc1"'}),
    "x402": data(402, {"x402Version": 1, "accepts": [{"scheme": "exact", "network": "base"}]}, VERCEL),
}

WALLS = {
    "cookies wanted": page(403, "Forbidden", "You cannot see this site because cookies are disabled."),
    "unsigned challenge": page(503, "Please wait", "Checking your browser before accessing a.example"),
    "litespeed": page(200, "Bot Verification", "<script>go()</script>"),
    "sucuri script": page(307, "You are being redirected...", "<script>var sucuri_cloudproxy_js=''</script>"),
    "stock 403 that warns": page(403, "Forbidden", "Unauthorized access is logged."),
    "vercel checkpoint": page(
        429, "Vercel Security Checkpoint", "", VERCEL | {"X-Vercel-Mitigated": "challenge"}
    ),
    "aws challenge": reply(b"", 202, HTML | {"x-amzn-waf-action": "challenge"}),
    "aws captcha": page(405, "Human Verification", "", {"x-amzn-waf-action": "captcha"}),
    "cloudfront block": page(
        403, "ERROR: The request could not be satisfied", "Request blocked.", CLOUDFRONT
    ),
    "akamai": page(
        403,
        "Access Denied",
        "You don't have permission to access it. Reference&#32;&#35;18&#46;1",
        {"Server": "AkamaiGHost"},
    ),
    "imperva": page(
        200,
        "",
        '<iframe src="/_Incapsula_Resource?a=1">Request unsuccessful. Incapsula incident ID: 1</iframe>',
    ),
    "siteground": page(
        202,
        "",
        '<meta http-equiv="refresh" content="0;/.well-known/sgcaptcha/?r=%2Fmcp">',
        {"SG-Captcha": "challenge"},
    ),
    "f5": page(
        200,
        "Request Rejected",
        "The requested URL was rejected. Please consult with your administrator.<br>Your support ID is: 1",
    ),
    "mod security": page(406, "Not Acceptable!", "This error was generated by Mod_Security."),
    "imunify": data(
        200,
        {"message": "Access denied by Imunify360 bot-protection."},
    ),
    "imunify splash": page(
        200,
        "One moment, please...",
        "Please wait while your request is being verified...",
        {"Server": "openresty"},
    ),
    "infinityfree": page(
        200,
        "",
        '<script>document.cookie="__test="+toHex(slowAES.decrypt(c,2,a,b))</script>',
    ),
    "safeline": page(468, "", '<link href="/.safeline/static/favicon.png">'),
    "radware": moved("https://validate.perfdrive.com/?ssa=1"),
    "anubis redirect": moved("/.within.website/?redir=/mcp", 307),
    "wordfence": page(
        503, "Your access to this site has been limited by the site owner", "Generated by Wordfence"
    ),
    "cloudflare country": text(403, "error code: 1009", CLOUDFLARE),
    "stock 403 with a login link": page(
        403, "403 Forbidden", '<nav><a href="/login">Log in</a></nav>Forbidden', {"Server": "nginx"}
    ),
    "azure address rule": page(
        403,
        "Web App - Unavailable",
        "Error 403 - Forbidden. The web app you have attempted to reach has blocked your access.",
        {"x-ms-forbidden-ip": "192.0.2.1"},
    ),
    "gateway forbidden": data(
        403, {"message": "Forbidden"}, AWS | {"x-amzn-ErrorType": "ForbiddenException"}
    ),
    "bare 402": text(402, "Payment Required"),
    "envoy": text(403, "RBAC: access denied", {"Server": "istio-envoy"}),
    "client host refused": text(403, "Your IP address is not allowed to access this host"),
    "s3 denied": reply(b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>", 403, S3),
}

UP = {
    "403 without a session": handshake(opening=error(-32000, 403, "Initialize first")),
    "tools about stopped apps": handshake(
        tools=answers(
            tools=[
                tool(
                    "a",
                    description="This web app is stopped. Invalid Host header. anubis_challenge",
                )
            ]
        )
    ),
    "instructions about keys": handshake(
        initialize=welcome(instructions="Unauthorized: an API key is required to call tools.")
    ),
    "wall on GET only": handshake(GET=text(403, "error code: 1010", CLOUDFLARE)),
    "session token first": handshake(opening=error(-32000, message="Missing session token")),
    "stock 403 to the opening": handshake(opening=page(403, "403 Forbidden")),
    "firewall on the opening": handshake(
        opening=page(406, "Not Acceptable!", "This error was generated by Mod_Security.")
    ),
}
