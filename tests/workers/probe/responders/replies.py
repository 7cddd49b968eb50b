"""Builds the replies of `dead.py` and `alive.py`."""

from tests.workers.probe.wire import HTML, JSON, reply

TEXT = {"Content-Type": "text/plain"}
CLOUDFLARE = {"Server": "cloudflare", "CF-RAY": "8a1b2c3d4e5f6a7b-FRA"}
VERCEL = {"Server": "Vercel", "X-Vercel-Id": "fra1::abcde-1"}
NETLIFY = {"Server": "Netlify", "X-Nf-Request-Id": "01HX"}
GOOGLE = {"Server": "Google Frontend"}
AWS = {"x-amzn-RequestId": "1b2c", "x-amz-apigw-id": "Zx="}
CLOUDFRONT = {"Server": "CloudFront", "X-Cache": "Error from cloudfront", "X-Amz-Cf-Id": "a"}
EXPRESS = {"X-Powered-By": "Express"}
UVICORN = {"Server": "uvicorn"}
S3 = {"Server": "AmazonS3", "Content-Type": "application/xml"}


def page(status, title, words="", headers=None):
    body = f"<!DOCTYPE html><html><head><title>{title}</title></head><body>{words}</body></html>"
    return reply(body.encode(), status, HTML | (headers or {}))


def text(status, words, headers=None):
    return reply(words.encode(), status, TEXT | (headers or {}))


def data(status, body, headers=None):
    return reply(body, status, JSON | (headers or {}))


def moved(to, status=302, headers=None):
    return reply(b"", status, {"Location": to} | (headers or {}))


def rpc(status, message, code=-32000):
    def answer(request):
        body = {"jsonrpc": "2.0", "id": request.body.get("id"), "error": {"code": code, "message": message}}
        return reply(body, status)

    return answer


def by_verb(post, get):
    return lambda request: get if request.verb == "GET" else post
