"""Turns every failure, including unknown routes and crashes, into a problem document or an error page."""

import logging
import sys
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

import msgspec
from django.core.exceptions import (
    BadRequest,
    ObjectDoesNotExist,
    PermissionDenied,
    RequestDataTooBig,
    SuspiciousOperation,
)
from django.db import DatabaseError, InterfaceError, OperationalError
from django.http import Http404, HttpRequest, HttpResponse
from django.http.multipartparser import MultiPartParserError
from django.template.loader import render_to_string
from limits.errors import StorageError
from redis import RedisError
from rest_framework import exceptions as drf
from rest_framework.settings import api_settings

from apps.core import problems
from apps.core.callers import Caller
from apps.core.context_processors import operator
from apps.core.problems import Problem

PROBLEM_MEDIA_TYPE = "application/problem+json"
# Enough to correct a request, without a response many times its size.
MAX_VALIDATION_ERRORS = 50
# By status: the page's heading, and any text to show in place of the detail meant for API clients.
ERROR_PAGE_TEXT = {
    403: ("You cannot do that", ""),
    404: (
        "Page not found",
        "Check the address. The page may belong to another organisation or account.",
    ),
    413: ("That is too large", ""),
    429: ("Too many tries", ""),
    500: ("Something went wrong on our side", ""),
    503: ("The portal is unavailable", ""),
}

logger = logging.getLogger(__name__)


def as_problem(error: BaseException | None, caller: Caller | None = None) -> Problem:
    """Return the `Problem` that describes an exception. Log it if it is an outage or a bug."""
    if isinstance(error, Problem):
        return error
    if isinstance(error, drf.ValidationError):
        return problems.Invalid(dict(list(_flatten_errors(error.detail, ""))[:MAX_VALIDATION_ERRORS]))
    if isinstance(error, Http404 | drf.NotFound):
        return problems.NotFound()
    if isinstance(error, PermissionDenied | drf.PermissionDenied):
        return problems.Forbidden("You do not have permission to do this.")
    if isinstance(error, drf.NotAuthenticated | drf.AuthenticationFailed):
        return problems.Unauthenticated()
    if isinstance(error, drf.Throttled):
        return problems.RateLimited(str(error.detail), retry_after=getattr(error, "wait", None) or 1)
    if isinstance(error, drf.APIException) and error.status_code < HTTPStatus.INTERNAL_SERVER_ERROR:
        problem = Problem(str(error.detail), code=error.default_code)
        problem.status = error.status_code
        return problem
    if isinstance(error, RequestDataTooBig):
        return problems.TooLarge("This form holds too much text. Go back and shorten it.")
    if isinstance(error, BadRequest | MultiPartParserError | SuspiciousOperation):
        return Problem()
    if isinstance(error, OperationalError | InterfaceError | StorageError | RedisError):
        logger.error("Storage is unavailable: %r", error)
        return problems.Unavailable(retry_after=5)
    if caller and isinstance(error, DatabaseError | ObjectDoesNotExist):
        # A call fails on a missing row if its organisation is deleted meanwhile. Report that instead.
        try:
            caller.require_valid_credential()
        except Exception as reason:
            return as_problem(reason)
    logger.error("Unhandled error", exc_info=error)
    return problems.InternalError()


def problem_response(problem: Problem) -> HttpResponse:
    """Return the RFC 9457 response for a problem."""
    document = {
        "type": "about:blank",
        "title": HTTPStatus(problem.status).phrase,
        "status": problem.status,
        "code": problem.code,
        "detail": problem.detail,
        **problem.members,
    }
    return HttpResponse(
        msgspec.json.encode(document),
        status=problem.status,
        content_type=PROBLEM_MEDIA_TYPE,
        headers=problem.headers,
    )


def _problem_page(request: HttpRequest, problem: Problem) -> HttpResponse:
    """Render the error page without the request, so that it needs neither a session nor the database."""
    heading, advice = ERROR_PAGE_TEXT.get(problem.status, ("That could not be done", ""))
    context = {"heading": heading, "detail": advice or problem.detail, **operator(request)}
    headers = problem.headers | {"Cache-Control": "no-store"}
    return HttpResponse(render_to_string("problem.html", context), status=problem.status, headers=headers)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_response(request, as_problem(exception))


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_response(request, problems.Forbidden("Your account does not have access to this page."))


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    detail = "This form is out of date, or cookies are blocked. Go back, reload the page and send it again."
    return error_response(request, problems.Forbidden(detail, code="csrf_failed"))


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    detail = "No such path. Paths have no trailing slash, and ids are UUIDs; /openapi.json lists them."
    return error_response(request, problems.NotFound(detail))


def server_error(request: HttpRequest) -> HttpResponse:
    return error_response(request, as_problem(sys.exception()))


def error_response(request: HttpRequest, problem: Problem) -> HttpResponse:
    """Return an error page to a browser, and a problem document to any other client."""
    from_browser = "text/html" in request.headers.get("Accept", "") and "Authorization" not in request.headers
    return _problem_page(request, problem) if from_browser else problem_response(problem)


def _flatten_errors(detail: Any, pointer: str) -> Iterator[tuple[str, str]]:
    """Yield a JSON pointer and a message for each of DRF's nested validation errors."""
    if isinstance(detail, dict):
        for name, inner in detail.items():
            whole_object = name == api_settings.NON_FIELD_ERRORS_KEY
            yield from _flatten_errors(inner, pointer if whole_object else f"{pointer}/{name}")
    elif isinstance(detail, list):
        for index, inner in enumerate(detail):
            yield from _flatten_errors(inner, pointer if isinstance(inner, str) else f"{pointer}/{index}")
    else:
        yield pointer, str(detail)
