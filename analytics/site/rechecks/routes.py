"""Serves the pages at /check, where a visitor tests a URL, and the API that does the same."""

from typing import TypeVar

import msgspec
from flask import Blueprint, Response, abort, make_response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import BadRequest

from analytics.site.api import as_json
from analytics.site.rechecks.filing import filing, require_open, visitor_request
from analytics.site.rechecks.showing import find, newer_recheck
from analytics.site.visit import public_root, site
from muster_core.catalog.masking import mask_url
from muster_core.errors import BadInput
from muster_core.rechecks.records import KEPT, Recheck
from muster_core.rechecks.rules import HAS_SECRET, checkable, listing_name
from muster_core.records import summaries

_STATUSES = {"waiting": 202, "running": 202, "refused": 422, "limited": 429}

rechecks = Blueprint("rechecks", __name__)
rechecks.add_app_template_global(newer_recheck)
rechecks.add_app_template_global(lambda: filing() is not None, "takes_requests")


class _AskedCheck(msgspec.Struct, forbid_unknown_fields=True):
    url: str


class _AskedListing(msgspec.Struct, forbid_unknown_fields=True):
    check: str
    name: str = ""


_Body = TypeVar("_Body")


@rechecks.after_request
def _keep_unlisted(response: Response) -> Response:
    """Tell search engines and caches not to keep a result."""
    if request.endpoint != "rechecks.form":
        response.headers.update({"X-Robots-Tag": "noindex, nofollow", "Cache-Control": "no-store"})
    return response


@rechecks.get("/check")
def form() -> str:
    require_open()
    return _form(request.args.get("url", ""))


@rechecks.post("/check")
def ask() -> ResponseReturnValue:
    typed = request.form.get("url", "")
    try:
        return redirect(url_for(".result", id=_ask(typed)), 303)
    except BadRequest as error:
        return _form(typed, error.description), 400


@rechecks.get("/check/<id>")
def result(id: str) -> ResponseReturnValue:
    recheck = find(id)
    if recheck.id != id:
        return redirect(url_for(".result", id=recheck.id))
    page = render_template(
        "recheck.html",
        recheck=recheck,
        expires_at=recheck.asked_at + KEPT,
        summaries=summaries,
        may_submit=_takes_submissions() and not recheck.obstacle_to_submitting(site().clock()),
    )
    response = make_response(page, _STATUSES.get(recheck.state, 200))
    if response.status_code == 202:
        response.headers["Refresh"] = "1" if recheck.state == "waiting" else "2"
    return response


@rechecks.post("/check/<id>/submit")
def submit(id: str) -> ResponseReturnValue:
    return redirect(url_for(".result", id=_submit(id, request.form.get("name", ""))), 303)


@rechecks.post("/api/v1/checks")
def api_ask() -> Response:
    return _as_json(find(_ask(_body(_AskedCheck).url)), 202)


@rechecks.get("/api/v1/checks/<id>")
def api_result(id: str) -> Response:
    return _as_json(find(id))


@rechecks.post("/api/v1/submissions")
def api_submit() -> Response:
    asked = _body(_AskedListing)
    return _as_json(find(_submit(asked.check, asked.name)), 202)


def _form(typed: str, problem: str | None = None) -> str:
    """Show the form. What the visitor typed is filled in again, unless it may hold a secret."""
    typed = typed if mask_url(typed) == typed and "@" not in typed else ""
    return render_template("recheck_form.html", typed=typed, problem=problem, days=KEPT.days)


def _ask(typed: str) -> str:
    """File a request to check a URL, and return the id of its result."""
    with visitor_request() as requests:
        url = checkable(typed)
        # The public registry may have published a URL with what looks like a key.
        if mask_url(url) != url and url not in site().cache.current().endpoints:
            raise BadInput(HAS_SECRET)
        return requests.file(url=url)


def _submit(id: str, name: str) -> str:
    """File a request to add the URL of a finished check to the catalog, and return the id of its result."""
    with visitor_request() as requests:
        if not _takes_submissions():
            abort(403, "This site takes no submissions.")
        checked = find(id)
        if why := checked.obstacle_to_submitting(site().clock()):
            raise BadInput(why)
        return requests.file(submits=checked.id, name=listing_name(name))


def _takes_submissions() -> bool:
    return filing() is not None and site().settings.submissions != "off"


def _body(kind: type[_Body]) -> _Body:
    require_open()
    if not request.is_json:
        abort(415, "Send JSON, with Content-Type: application/json.")
    try:
        return msgspec.json.decode(request.get_data(), type=kind)
    except (msgspec.DecodeError, ValueError) as error:
        abort(400, f"Cannot read the request: {error}.")


def _as_json(recheck: Recheck, status: int = 0) -> Response:
    """Return a result as JSON.

    The status follows the result's state, unless `status` is given. A route that files a request always gives
    202, however fast the dispatcher was.
    """
    status = status or _STATUSES.get(recheck.state, 200)
    fields = recheck.as_fields() | {"page": f"{public_root()}/check/{recheck.id}"}
    response = as_json(fields | ({"error": recheck.message} if status >= 400 else {}), status)
    if status == 202:
        response.headers.update({"Location": url_for(".api_result", id=recheck.id), "Retry-After": "1"})
    return response
