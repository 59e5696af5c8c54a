"""Turns every failure, unknown routes and crashes included, into a problem document."""

import logging
import sys
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

import msgspec
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from limits.errors import StorageError
from rest_framework.exceptions import ValidationError
from rest_framework.settings import api_settings

from apps.core import problems
from apps.core.problems import Problem

PROBLEM_MEDIA_TYPE = "application/problem+json"
# Enough to mend a request by, without a reply many times its size.
MAX_VALIDATION_ERRORS = 50

logger = logging.getLogger(__name__)


def as_problem(error: BaseException | None) -> Problem:
    if isinstance(error, Problem):
        return error
    if isinstance(error, ValidationError):
        return problems.Invalid(dict(list(_pointers(error.detail, ""))[:MAX_VALIDATION_ERRORS]))
    if isinstance(error, OperationalError | InterfaceError | StorageError):
        logger.error("Storage is unavailable: %r", error)
        return problems.Unavailable(retry_after=5)
    logger.error("Unhandled error", exc_info=error)
    return problems.Crash()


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


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    return problem_response(Problem())


def unknown_route(request: HttpRequest, exception: Exception) -> HttpResponse:
    detail = "No such path. Paths have no trailing slash, and ids are UUIDs; /openapi.json lists them."
    return problem_response(problems.NotFound(detail))


def crash(request: HttpRequest) -> HttpResponse:
    return problem_response(as_problem(sys.exception()))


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
