"""Turns every failure, unknown routes and crashes included, into a problem document."""

import logging
import sys
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

import msgspec
from django.core.exceptions import BadRequest, ObjectDoesNotExist, RequestDataTooBig, SuspiciousOperation
from django.db import DatabaseError, InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.http.multipartparser import MultiPartParserError
from django.template.loader import render_to_string
from limits.errors import StorageError
from redis import RedisError
from rest_framework.exceptions import ValidationError
from rest_framework.settings import api_settings

from apps.core import problems
from apps.core.callers import Caller
from apps.core.context_processors import operator
from apps.core.problems import Problem

PROBLEM_MEDIA_TYPE = "application/problem+json"
# Enough to mend a request by, without a reply many times its size.
MAX_VALIDATION_ERRORS = 50
# A heading, and words to replace those that are meant for API clients.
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
    if isinstance(error, Problem):
        return error
    if isinstance(error, ValidationError):
        return problems.Invalid(dict(list(_pointers(error.detail, ""))[:MAX_VALIDATION_ERRORS]))
    if isinstance(error, RequestDataTooBig):
        return problems.TooLarge("This form holds too much text. Go back and shorten it.")
    if isinstance(error, BadRequest | MultiPartParserError | SuspiciousOperation):
        return Problem()
    if isinstance(error, OperationalError | InterfaceError | StorageError | RedisError):
        logger.error("Storage is unavailable: %r", error)
        return problems.Unavailable(retry_after=5)
    if caller and isinstance(error, DatabaseError | ObjectDoesNotExist):
        # A call that its organisation's deletion overtakes trips over the first row that it misses.
        try:
            caller.require_valid_credential()
        except Exception as reason:
            return as_problem(reason)
    logger.error("Unhandled error", exc_info=error)
    return problems.InternalError()


def problem_response(problem: Problem) -> HttpResponse:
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
    """Rendered without the request, so that it needs neither a session nor the database."""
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
    """A page for a browser, and a problem document for anything else."""
    from_browser = "text/html" in request.headers.get("Accept", "") and "Authorization" not in request.headers
    return _problem_page(request, problem) if from_browser else problem_response(problem)


def _pointers(detail: Any, pointer: str) -> Iterator[tuple[str, str]]:
    if isinstance(detail, dict):
        for name, inner in detail.items():
            whole_object = name == api_settings.NON_FIELD_ERRORS_KEY
            yield from _pointers(inner, pointer if whole_object else f"{pointer}/{name}")
    elif isinstance(detail, list):
        for index, inner in enumerate(detail):
            yield from _pointers(inner, pointer if isinstance(inner, str) else f"{pointer}/{index}")
    else:
        yield pointer, str(detail)
