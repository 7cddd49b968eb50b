"""Serves the pages at /check, where a visitor tests a URL, and the API that does the same."""

import math
from typing import Any, TypeVar

import msgspec
from flask import Blueprint, Response, abort, make_response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import (
    BadRequest,
    HTTPException,
    ServiceUnavailable,
    TooManyRequests,
    UnprocessableEntity,
)

from analytics.site.api import as_json
from analytics.site.rechecks.filing import Filed, filing, require_open, visitor_request
from analytics.site.rechecks.showing import find, listed_endpoint, newer_recheck
from analytics.site.rechecks.telling import difference, repeat_notice
from analytics.site.visit import current_data, public_root, site, without_store
from muster_core.catalog.masking import mask_url
from muster_core.errors import BadInput, StoreAway, StoreRefused
from muster_core.rechecks.records import KEPT, SUBMISSION_NEWS, Recheck
from muster_core.rechecks.rules import HAS_SECRET, checkable, listing_name
from muster_core.records import summaries

_STATUSES = {"waiting": 202, "running": 202, "refused": 422, "limited": 429}
_CAN_BE_RETRIED = (BadRequest, TooManyRequests, ServiceUnavailable)
"""The errors after which a visitor gets the form back."""

rechecks = Blueprint("rechecks", __name__)
rechecks.add_app_template_global(newer_recheck)
rechecks.add_app_template_global(difference, "recheck_difference")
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
        return redirect(_address(".result", *_ask(typed)), 303)
    except _CAN_BE_RETRIED as error:
        return _form(typed, error.description), error.code or 400, error.get_headers()
    except (StoreAway, StoreRefused) as error:
        return _form(typed, without_store(error)), 503


@rechecks.get("/check/<id>")
def result(id: str) -> ResponseReturnValue:
    try:
        recheck = find(id)
    except ServiceUnavailable as error:
        return _form_again(id, error)
    if recheck.id != id:
        return redirect(_address(".result", recheck.id, repeated=True))
    if recheck.state == "limited":
        return _form_again(id, TooManyRequests(recheck.message, retry_after=_seconds_to_wait(recheck)))
    if recheck.state == "refused":
        return _form_again(id, UnprocessableEntity(recheck.message))
    response = make_response(_result_page(recheck), _STATUSES.get(recheck.state, 200))
    if response.status_code == 202:
        response.headers["Refresh"] = "1" if recheck.state == "waiting" else "2"
    return response


@rechecks.post("/check/<id>/submit")
def submit(id: str) -> ResponseReturnValue:
    name = request.form.get("name", "")
    try:
        return redirect(url_for(".result", id=_submit(id, name).id), 303)
    except _CAN_BE_RETRIED as error:
        return _submission_form(id, name, error)


@rechecks.get("/check/<id>/submit")
def reopened_submission(id: str) -> ResponseReturnValue:
    """Lead back to the check, since a browser's address bar shows this path after a refused submission."""
    return redirect(url_for(".result", id=id))


@rechecks.post("/api/v1/checks")
def api_ask() -> Response:
    filed = _ask(_body(_AskedCheck).url)
    return _as_json(find(filed.id), 202, repeated=filed.repeated)


@rechecks.get("/api/v1/checks/<id>")
def api_result(id: str) -> Response:
    recheck = find(id)
    return _as_json(recheck, repeated=recheck.id != id or "repeated" in request.args)


@rechecks.post("/api/v1/submissions")
def api_submit() -> Response:
    asked = _body(_AskedListing)
    return _as_json(find(_submit(asked.check, asked.name).id), 202)


def _address(route: str, id: str, repeated: bool) -> str:
    """Return the address of a result. For a repeated request, the result will say that it is an old one."""
    return url_for(route, id=id, repeated=1 if repeated else None)


def _form(typed: str, problem: str | None = None) -> str:
    """Show the form. What the visitor typed is filled in again, unless it may hold a secret."""
    whole = typed.strip() if "://" in typed else f"https://{typed.strip()}"
    typed = typed if mask_url(whole) == whole else ""
    return render_template(
        "recheck_form.html",
        typed=typed,
        problem=problem,
        days=KEPT.days,
        is_published=site().settings.site_is_published,
    )


def _submission_form(id: str, name: str, error: HTTPException) -> ResponseReturnValue:
    """Show the check whose URL could not be submitted, with the reason and the name that was typed."""
    page = _result_page(find(id), problem=error.description, typed_name=name)
    return page, error.code or 400, error.get_headers()


def _form_again(id: str, error: HTTPException) -> ResponseReturnValue:
    """Show the form from which a failed request came. If the site no longer knows it, raise the error."""
    requests = filing()
    if not (asked := requests and requests.recall(id)):
        raise error
    if asked.submits:
        return _submission_form(asked.submits, asked.name, error)
    return _form(asked.url, error.description), error.code or 400, error.get_headers()


def _result_page(recheck: Recheck, **submission_form: Any) -> str:
    now = site().clock()
    return render_template(
        "recheck_submission.html" if recheck.state in SUBMISSION_NEWS else "recheck.html",
        recheck=recheck,
        expires_at=recheck.asked_at + KEPT,
        summaries=summaries,
        is_listed=bool(listed_endpoint(recheck)),
        repeat_notice="repeated" in request.args and repeat_notice(recheck, now),
        may_submit=_takes_submissions() and not recheck.obstacle_to_submitting(now),
        **submission_form,
    )


def _seconds_to_wait(recheck: Recheck) -> int:
    return max(1, math.ceil(((recheck.retry_at or recheck.asked_at) - site().clock()).total_seconds()))


def _ask(typed: str) -> Filed:
    """File a request to check a URL."""
    with visitor_request() as requests:
        url = checkable(typed)
        # The public registry may have published a URL with what looks like a key.
        if mask_url(url) != url and url not in current_data().endpoints:
            raise BadInput(HAS_SECRET)
        return requests.file(url=url)


def _submit(id: str, name: str) -> Filed:
    """File a request to add the URL of a finished check to the catalog."""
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


def _as_json(recheck: Recheck, status: int = 0, *, repeated: bool = False) -> Response:
    """Return a result as JSON.

    The status follows the result's state, unless `status` is given. A route that files a request always gives
    202, however fast the dispatcher was.
    """
    status = status or _STATUSES.get(recheck.state, 200)
    fields = recheck.as_fields() | {"page": f"{public_root()}/check/{recheck.id}", "repeated": repeated}
    if repeated and recheck.state in ("running", "done"):
        fields["message"] = f"{repeat_notice(recheck, site().clock())} {recheck.message}".strip()
    response = as_json(fields | ({"error": recheck.message} if status >= 400 else {}), status)
    if status == 202:
        location = _address(".api_result", recheck.id, repeated)
        response.headers.update({"Location": location, "Retry-After": "1"})
    elif status == 429:
        response.headers["Retry-After"] = str(_seconds_to_wait(recheck))
    return response
