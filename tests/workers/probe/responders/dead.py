"""What comes back where no client can get in, and look-alikes of a login or a wall."""

from tests.workers.probe.responders.replies import (
    CLOUDFLARE,
    CLOUDFRONT,
    EXPRESS,
    GOOGLE,
    NETLIFY,
    S3,
    UVICORN,
    VERCEL,
    by_verb,
    data,
    moved,
    page,
    rpc,
    text,
)
from tests.workers.probe.wire import reply

DEAD = {
    "suspended, owner must log in": text(403, "This site is suspended. Please log in to your dashboard."),
    "paused, owner must pay": data(402, {"error": "This project is paused", "upgrade_url": "/billing"}),
    "over its quota": text(403, "This app has exceeded its free quota."),
    "shut down": rpc(403, "This server has been shut down."),
    "wrong path with a hint": data(404, {"error": "Not found", "hint": "POST /v2/mcp, API key required"}),
    "retired with a hint": text(410, "Gone. You must sign in to the new service."),
    "greeting": text(200, "Acme is running. A bearer token is required for /v2/mcp."),
    "health with no errors": data(200, {"errors": [], "auth": "token required"}),
    "login provider broken": rpc(200, "Authentication provider unavailable", -32603),
    "duplicate key": rpc(200, "Invalid insert: duplicate key value", -32603),
    "endpoint moved under oauth": moved("https://other.example/oauth/mcp", 307),
    "long page about captchas": page(200, "Acme", "We build tools. " * 50 + "Verify you are human"),
    "vercel paused": text(503, "This deployment is paused\n\nDEPLOYMENT_PAUSED", VERCEL),
    "vercel disabled in json": data(
        402,
        {"error": {"code": "402", "message": "Payment required"}},
        VERCEL | {"X-Vercel-Error": "DEPLOYMENT_DISABLED"},
    ),
    "vercel blocked": text(
        403,
        "This deployment is blocked\n\nDEPLOYMENT_BLOCKED",
        VERCEL | {"X-Vercel-Error": "DEPLOYMENT_BLOCKED"},
    ),
    "vercel legal": text(
        451, "This content has been blocked for legal reasons\n\nDEPLOYMENT_DISABLED", VERCEL
    ),
    "netlify usage": data(503, {"error": "usage_exceeded", "message": "Usage exceeded"}, NETLIFY),
    "render suspended": page(
        503,
        "Service Suspended",
        "This service has been suspended by its owner.",
        CLOUDFLARE | {"x-render-routing": "suspend-by-user"},
    ),
    "railway missing": data(
        404,
        {"status": "error", "code": 404, "message": "Application not found"},
        {"Server": "railway-edge", "X-Railway-Fallback": "true"},
    ),
    "azure quota": page(
        403, "Web App - Unavailable", "Error 403 - This web app is stopped. It has reached a quota."
    ),
    "azure functions host": text(503, "Function host is not running."),
    "azure container stopped": page(
        404,
        "Azure Container App - Unavailable",
        "Error 404 - This Container App is stopped or does not exist.",
    ),
    "azure subscription": page(403, "Site Disabled", "<h1>This site has been disabled</h1>"),
    "supabase paused": text(
        540,
        "Project paused. Please unpause the project before proceeding.",
        CLOUDFLARE | {"sb-gateway-version": "1"},
    ),
    "supabase quota": data(
        402,
        {"message": "Service for this project is restricted due to: exceed_egress_quota."},
        CLOUDFLARE | {"sb-project-ref": "abc", "sb-gateway-version": "1"},
    ),
    "deno suspended": text(
        403,
        "403: Forbidden (DEPLOYMENT_SUSPENDED)\n\nThis deployment is suspended.",
        {"Server": "deno/gcp-us-east4", "X-Deno-Error": '{"code":"DEPLOYMENT_SUSPENDED"}'},
    ),
    "modal spend": text(429, "modal-http: Webhook failed: workspace billing cycle spend limit reached"),
    "hugging face paused": text(400, "The space is paused, ask a maintainer to restart it"),
    "ngrok offline": text(
        404,
        "The endpoint a.ngrok-free.app is offline.\nERR_NGROK_3200",
        {"Ngrok-Error-Code": "ERR_NGROK_3200"},
    ),
    "ngrok bandwidth": text(
        403,
        "This ngrok account has reached its bandwidth limit. Please log in.\nERR_NGROK_725",
        {"Ngrok-Error-Code": "ERR_NGROK_725"},
    ),
    "cloudflare 1014": text(403, "error code: 1014", CLOUDFLARE),
    "cloudflare 1034 page": page(
        403,
        "Edge IP Restricted | a.example | Cloudflare",
        '<h1><span>Error</span> <span>1034</span></h1><div id="cf-error-details"></div>',
        CLOUDFLARE,
    ),
    "cloudflare daily limit": text(429, "error code: 1027", CLOUDFLARE),
    "cloudflare tunnel": text(530, "error code: 1033", CLOUDFLARE),
    "cloudflare phishing": page(
        403,
        "Suspected phishing site | Cloudflare",
        "This website has been reported for potential phishing.",
        CLOUDFLARE,
    ),
    "cloudfront read only": page(
        403,
        "ERROR: The request could not be satisfied",
        "This distribution is not configured to allow the HTTP request method used.",
        CLOUDFRONT,
    ),
    "cloudfront unknown name": page(
        403,
        "ERROR: The request could not be satisfied",
        "<h1>403 ERROR</h1><h2>The request could not be satisfied.</h2><hr>\nBad request.",
        CLOUDFRONT,
    ),
    "s3 disabled": reply(
        b"<Error><Code>AllAccessDisabled</Code></Error>",
        403,
        S3,
    ),
    "google billing": page(
        403, "403 Forbidden", "The billing account for the owning project is disabled in state closed", GOOGLE
    ),
    "cloud run billing": page(
        503, "503 Server Error", "The service you requested is not available yet.", GOOGLE
    ),
    "heroku no app": page(
        404,
        "No such app",
        '<iframe src="//www.herokucdn.com/error-pages/no-such-app.html">',
        {"Server": "Heroku"},
    ),
    "replit asleep": page(404, "This app isn't live yet", "Sign in to Replit to deploy it."),
    "shopify frozen": page(
        402,
        "Store unavailable",
        "This store is currently unavailable. Are you the store owner? Log in here.",
        CLOUDFLARE | {"powered-by": "Shopify"},
    ),
    "cpanel suspended": moved("/cgi-sys/suspendedpage.cgi"),
    "hosting suspended": page(
        403,
        "Account Suspended",
        "This Account has been suspended. If you are the owner, please log in to your control panel.",
        {"Server": "Apache"},
    ),
    "pythonanywhere": page(
        200, "Coming Soon: PythonAnywhere", "If you are the developer, log in to re-enable it."
    ),
    "parked": page(200, "a.example is for sale", '<a href="/login">Sign in</a> to make an offer'),
    "apache listing": by_verb(
        page(405, "405 Not Allowed"),
        page(
            403, "403 - Forbidden", "The Web server is configured to not list the contents of this directory."
        ),
    ),
    "gateway without a route": data(
        404, {"message": "no Route matched with those values"}, {"Server": "kong/3.4"}
    ),
    "moved to the home page": moved("https://www.example.com/"),
    "moved to a post on logins": moved("https://blog.example.com/authors/login-tips-for-teams"),
    "moved to a dashboard for billing": moved("https://www.example.com/suspended?next=/login"),
    "landing page with a captcha": page(
        200,
        "Acme",
        '<div class="g-recaptcha"></div><script src="https://www.google.com/recaptcha/api.js"></script>',
    ),
    "landing page behind cloudflare": page(
        200, "Acme", '<script src="/cdn-cgi/challenge-platform/scripts/jsd/main.js"></script>', CLOUDFLARE
    ),
    "docs that mention keys": page(
        200, "Acme MCP", "An API key is required. Without it you get 401 Unauthorized."
    ),
    "info that mentions keys": data(200, {"name": "acme", "status": "ok", "auth": "API key required"}),
    "database login failed": rpc(500, 'password authentication failed for user "postgres"', -32603),
    "database login failed at 200": rpc(200, 'password authentication failed for user "postgres"', -32603),
    "server lacks its own key": rpc(200, "OPENAI_API_KEY environment variable is not set", -32603),
    "parser met a token": rpc(400, "Parse error: Invalid or unexpected token", -32700),
    "upstream refused": data(502, {"error": "Upstream returned 401 Unauthorized"}),
    "retired": data(410, {"error": "This server is retired. Sign in at example.com for the new one."}),
}

HOST_REJECTED = {
    "a host called token": rpc(403, "Host 'token-prices.example' is not permitted"),
    "with a challenge": text(403, "Host not allowed", {"WWW-Authenticate": "Bearer"}),
    "express page": page(403, "Error", "<pre>Error: Host not allowed</pre>", EXPRESS),
    "typescript": rpc(403, "Invalid Host: a.example"),
    "rust": text(403, "Forbidden: Host header is not allowed"),
    "vite": text(
        403,
        'Blocked request. This host ("a.example") is not allowed. Add it to `server.allowedHosts`.',
    ),
    "rails": page(403, "Action Controller: Exception caught", "<h1>Blocked hosts: a.example</h1>"),
    "django": page(400, "DisallowedHost at /mcp", "Invalid HTTP_HOST header: 'a.example'."),
    "kestrel": page(400, "Bad Request", "<h2>Bad Request - Invalid Hostname</h2>"),
    "sinatra": text(403, "Host not permitted"),
    "werkzeug": page(400, "400 Bad Request", "<p>Host &#39;a.example&#39; is not trusted.</p>"),
    "playwright": text(403, "Access is only allowed at localhost:8931"),
    "snake case": data(403, {"error": "host_not_allowed"}, EXPRESS),
    "rebinding": data(
        403, {"error": "Forbidden", "message": "DNS rebinding protection: request blocked"}, EXPRESS
    ),
    "unauthorized host": data(401, {"detail": "Unauthorized host"}, UVICORN),
    "not in the list": rpc(403, "Host 'a.example' is not in the allowed hosts list"),
    "mismatch": data(403, {"error": "Host header mismatch"}, EXPRESS),
    "must be local": rpc(403, "Forbidden: Host must be localhost or 127.0.0.1"),
    "validation": data(403, {"detail": "Host validation failed"}, UVICORN),
}
