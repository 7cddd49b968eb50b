"""What vendors send in a server's place, restated from their docs and from public reports."""

from tests.workers.probe.wire import HTML, JSON, reply

TEXT = {"Content-Type": "text/plain"}
GONE, BLOCKED, FILTERED = "deployment_gone", "edge_blocked", "intercepted"
CLOUDFLARE = {"Server": "cloudflare", "CF-RAY": "8a1b2c3d4e5f6789-AMS"}
CLOUDFRONT = {"Server": "CloudFront", "X-Amz-Cf-Id": "abc"}
AZURE_PAGE = "<title>Web App - Unavailable</title><style>{}</style><h1>{}</h1>"
UNSATISFIED = "<H2>The request could not be satisfied.</H2>\n<HR>\n{}\nWe can't connect to the server."


def page(status, text="", **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    kind = HTML if text.startswith("<") else JSON if text.startswith("{") else TEXT
    return reply(text.encode(), status, kind | named)


def redirect(location, **headers):
    return page(302, Location=location, **headers)


# The vendor, the reason, and the reply.
PAGES = [
    ("vercel", GONE, page(402, "Payment required", X_Vercel_Error="DEPLOYMENT_DISABLED")),
    ("vercel", GONE, page(403, "Forbidden", X_Vercel_Error="DEPLOYMENT_BLOCKED")),
    (
        "vercel",
        GONE,
        page(503, "The deployment is currently unavailable\n\nDEPLOYMENT_PAUSED", Server="Vercel"),
    ),
    ("vercel", BLOCKED, page(403, "Forbidden", X_Vercel_Mitigated="deny")),
    ("vercel", "login_required", redirect("https://vercel.com/sso-api?url=x&nonce=1")),
    ("netlify", GONE, page(503, '{"error":"usage_exceeded"}', Server="Netlify")),
    ("netlify", GONE, page(404, "Not Found - Request ID: 01J", Server="Netlify")),
    ("render", GONE, page(404, "Not Found", X_Render_Routing="no-server", **CLOUDFLARE)),
    ("render", GONE, page(503, "<title>Service Suspended</title>", X_Render_Routing="suspend-by-user")),
    ("render", "waking_up", page(503, X_Render_Routing="hibernate-wake-error")),
    ("render", "waking_up", page(200, "<title>Render - Application loading</title>")),
    ("railway", GONE, page(404, '{"message":"Application not found"}', X_Railway_Fallback="true")),
    ("heroku", GONE, page(404, '<iframe src="//www.herokucdn.com/error-pages/no-such-app.html">')),
    ("koyeb", GONE, page(404, "<title>404: No active service</title><a href=//koyeb.com>")),
    ("digitalocean", GONE, page(504, X_DO_Failure_Msg="no_healthy_upstream")),
    ("deno-deploy", GONE, page(404, X_Deno_Error='{"code":"DEPLOYMENT_NOT_FOUND"}')),
    ("supabase", GONE, page(540, "Project paused. Please unpause the project before proceeding.")),
    (
        "supabase",
        GONE,
        page(402, '{"message":"Service for this project is restricted due to: quota"}', SB_Project_Ref="a"),
    ),
    ("hugging-face", GONE, page(503, "Your space is in error, check its status on hf.co")),
    ("modal", GONE, page(404, "modal-http: invalid function call")),
    ("replit", GONE, page(404, "<title>This app isn&#39;t live yet</title><a href=//replit.com>")),
    ("ngrok", GONE, page(403, "The bandwidth limit is reached.", Ngrok_Error_Code="ERR_NGROK_725")),
    ("ngrok", GONE, page(404, "The endpoint is offline.\n\nERR_NGROK_3200")),
    ("ngrok", BLOCKED, page(403, Ngrok_Error_Code="ERR_NGROK_3205")),
    (
        "firebase",
        GONE,
        page(404, '<title>Site Not Found</title><a href="https://firebase.google.com/docs/hosting/">'),
    ),
    (
        "cloud-run",
        "forbidden",
        page(403, "<h1>Error: Forbidden</h1>\n<h2>Your client does not have permission to get URL"),
    ),
    ("azure-app-service", GONE, page(403, AZURE_PAGE.format("", "Error 403 - This web app is stopped."))),
    ("azure-app-service", GONE, page(403, AZURE_PAGE.format("x" * 12_000, "This web app is stopped."))),
    ("azure-app-service", BLOCKED, page(403, AZURE_PAGE.format("", "Forbidden"), X_MS_Forbidden_IP="::1")),
    ("azure-app-service", "login_required", redirect("/.auth/login/aad")),
    ("azure-container-apps", GONE, page(404, "<h1>This Container App is stopped or does not exist.</h1>")),
    ("aws-s3", GONE, page(403, "<Error><Code>AllAccessDisabled</Code></Error>", Server="AmazonS3")),
    ("github-pages", GONE, page(404, "<p>There isn't a GitHub Pages site here.</p>")),
    ("shopify", GONE, page(402, "<h1>This store is currently unavailable.</h1>", Powered_By="Shopify")),
    ("cloudflare", GONE, page(403, "error code: 1000", **CLOUDFLARE)),
    ("cloudflare", GONE, page(403, '{"error_code":1014,"cloudflare_error":true}', **CLOUDFLARE)),
    ("cloudflare", GONE, page(403, "<title>DNS points to prohibited IP | Cloudflare</title>", **CLOUDFLARE)),
    ("cloudflare", GONE, page(429, "error code: 1027", **CLOUDFLARE)),
    ("cloudflare", GONE, page(530, "error code: 1033", **CLOUDFLARE)),
    ("cloudflare", BLOCKED, page(403, "error code: 1010", **CLOUDFLARE)),
    ("cloudflare", BLOCKED, page(403, "<title>Attention Required! | Cloudflare</title>", **CLOUDFLARE)),
    ("cloudfront", GONE, page(403, UNSATISFIED.format("Bad request."), **CLOUDFRONT)),
    ("cloudfront", BLOCKED, page(403, UNSATISFIED.format("Request blocked."), **CLOUDFRONT)),
    ("azure-front-door", BLOCKED, page(403, "<h2>The request is blocked.</h2>", X_Azure_Ref="1")),
    ("fastly", GONE, page(500, "<p>Fastly error: unknown domain: mcp.example.org.</p>")),
    ("akamai", BLOCKED, page(403, "<TITLE>Access Denied</TITLE><P>Reference&#32;&#35;18&#46;2d")),
    ("imperva", BLOCKED, page(200, "<iframe>Request unsuccessful. Incapsula incident ID: 1-2</iframe>")),
    ("sucuri", BLOCKED, page(403, "<title>Sucuri WebSite Firewall - Access Denied</title>")),
    ("ddos-guard", BLOCKED, page(403, "<title>DDoS-Guard</title>")),
    ("aws-waf", BLOCKED, page(405, X_Amzn_Waf_Action="captcha")),
    ("anubis", BLOCKED, page(200, '<html><script id="anubis_challenge" type="application/json">')),
    ("datadome", BLOCKED, page(403, '{"url":"https://geo.captcha-delivery.com/captcha/"}')),
    ("perimeterx", BLOCKED, page(403, '<div id="px-captcha"></div>')),
    ("siteground", BLOCKED, page(202, '<meta content="0;/.well-known/sgcaptcha/?r=%2Fmcp">')),
    ("imunify360", BLOCKED, page(200, '{"message":"Access denied by Imunify360 bot-protection."}')),
    ("radware", BLOCKED, redirect("https://validate.perfdrive.com/?ssa=1")),
    ("testcookie", BLOCKED, page(200, "<script>toHex(slowAES.decrypt(c,2,a,b))</script>")),
    ("safeline", BLOCKED, page(468, '<link href="/.safeline/static/favicon.png">')),
    ("alibaba-waf", BLOCKED, page(405, '<img src="https://errors.aliyun.com/images/a.png">')),
    ("modsecurity", BLOCKED, page(406, "<p>This error was generated by Mod_Security.</p>")),
    ("wordfence", BLOCKED, page(503, "<p>Generated by Wordfence at noon</p>")),
    ("f5", BLOCKED, page(200, "<p>The requested URL was rejected. Please consult with your administrator.")),
    ("squid", FILTERED, page(403, X_Squid_Error="ERR_ACCESS_DENIED 0")),
    ("fortiguard", FILTERED, page(403, "<h1>FortiGuard Intrusion Prevention - Access Blocked</h1>")),
    ("zscaler", FILTERED, page(403, "<title>Internet Security</title>", Server="Zscaler/6.2")),
    ("cloudflare-access", "forbidden", page(403, "<title>Error</title>", CF_Access_Domain="example.org")),
    ("cloudflare-access", "login_required", redirect("https://t.example/cdn-cgi/access/login/example.org")),
    (
        "google-iap",
        "login_required",
        redirect("https://accounts.google.com/o/oauth2/v2/auth", X_Goog_IAP_Generated_Response="true"),
    ),
    ("entra", "login_required", redirect("https://login.microsoftonline.com/common/saml2")),
    ("cognito", "login_required", redirect("https://t.auth.eu-west-1.amazoncognito.com/oauth2/authorize")),
    ("okta", "login_required", redirect("https://t.okta.com/app/mcp")),
    ("oauth2-proxy", "forbidden", page(403, '<form method="GET" action="/oauth2/start">')),
    ("authentik", "login_required", redirect("/outpost.goauthentik.io/start?rd=x")),
    ("pomerium", "login_required", redirect("https://t.example/.pomerium/sign_in")),
]
