"""The base class of every API view."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.utils.functional import cached_property
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer, Serializer
from rest_framework.views import APIView

from apps.core import audit, problems, view_checks
from apps.core.api import bodies, idempotency
from apps.core.api.openapi import declares_body
from apps.core.api.unknown_members import refuse_unknown_members
from apps.core.authentication import BearerAuthentication
from apps.core.callers import Caller, anonymous_caller
from apps.core.http.errors import as_problem, problem_response
from apps.core.rate_limits import MINUTE, Limit, Usage

# A script with a stale token fails a few times a second at most; more is guessing.
FAILED_AUTHENTICATION = Limit("failed-authentication", 30, MINUTE)
READ_METHODS = ("GET", "HEAD")

Handler = Callable[..., HttpResponse]


class Endpoint(APIView):
    """An API view with authentication, a rate limit, idempotency, audit and problem responses.

    Handlers read their input with `get_validated_data` or `self.body`, not `request.data`. A write runs
    in one transaction with its idempotency key and audit entry. `dispatch` replaces DRF's, and
    `apps.core.view_checks` lists the DRF options that therefore do not apply.
    """

    http_method_names = ["get", "head", "post", "delete"]
    renderer_classes = [bodies.JSONRenderer]
    authentication_classes: Sequence[type[BearerAuthentication]]

    rate_limit: Limit
    # What the caller needs for every method. `access` and `actions` check again.
    permission: str | None = None
    allows_anonymous = False
    media_type = bodies.JSON
    # Several times the largest report.
    max_body_bytes = 256 * 1024
    # True if a repeated Idempotency-Key runs the handler again. The handler then opens its own transactions.
    reruns_on_retry = False
    ignores_unknown_members = False

    audited = True
    caller: Caller
    idempotency_key: idempotency.Key | None = None
    _usage: Usage | None = None

    @classmethod
    def as_view(cls, **initkwargs: Any) -> Any:
        """Return the view function, after refusing any option that `dispatch` would ignore."""
        view_checks.check_view_options(cls, Endpoint, initkwargs, view_checks.IGNORED_BY_ENDPOINTS)
        classes = initkwargs.get("authentication_classes", cls.authentication_classes)
        if not all(issubclass(each, BearerAuthentication) for each in classes):
            raise ImproperlyConfigured(
                f"{cls.__name__} must set `authentication_classes` to subclasses of BearerAuthentication."
            )
        if not hasattr(cls, "rate_limit"):
            raise ImproperlyConfigured(f"{cls.__name__} must set `rate_limit`.")
        return super().as_view(**initkwargs)

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        self.request = self.initialize_request(request, *args, **kwargs)
        self.request.accepted_renderer = bodies.JSONRenderer()
        self.request.accepted_media_type = bodies.JSON
        self.headers = {}
        self.caller = anonymous_caller(request)
        try:
            self._check_access(self.request)
            response = self._handle(request, self._get_handler())
        except Exception as error:
            response = self._handle_problem(as_problem(error, self.caller))
        for name, value in (self._usage.headers if self._usage else {}).items():
            response.setdefault(name, value)
        response.setdefault("Cache-Control", "no-store")
        return response

    # Django's `cached_property`: before Python 3.12, the standard one blocks all threads on one slow upload.
    @cached_property
    def body(self) -> bytes:
        """The request's body, within `max_body_bytes` and decompressed."""
        if self.request.method in READ_METHODS:
            return b""
        return bodies.read_body(self.request._request, self.media_type, self.max_body_bytes)

    def get_validated_data(self, serializer_class: type[BaseSerializer[Any]]) -> dict[str, Any]:
        """Validate the JSON body of a POST, or the query of any other method, and return the result."""
        data = bodies.parse_json(self.body) if self.request.method == "POST" else self.request.query_params
        serializer = serializer_class(data=data)
        if self.request.method == "POST" and not self.ignores_unknown_members:
            refuse_unknown_members(serializer, data)
        serializer.is_valid(raise_exception=True)
        return dict(serializer.validated_data)

    def rate_limit_key(self) -> object:
        """Return the key that this call is counted under in `rate_limit`."""
        return self.caller.rate_limit_key

    def write_transaction(self) -> AbstractContextManager[object]:
        """Return the transaction that a write shares with its idempotency key and audit row."""
        return transaction.atomic()

    def audit_success(self, response: HttpResponse) -> None:
        """Audit a call that the handler has answered."""
        self._record_call(response.status_code)

    def _check_access(self, request: Request) -> None:
        """Authenticate the caller, then enforce the rate limit and the permission."""
        try:
            if isinstance(request.user, Caller):
                self.caller = request.user
            elif not self.allows_anonymous:
                raise problems.Unauthenticated
        except problems.Problem:
            self._enforce_limit(FAILED_AUTHENTICATION, self.caller.rate_limit_key)
            raise
        self._enforce_limit(self.rate_limit, self.rate_limit_key())
        if self.permission:
            self.caller.require_permission(self.permission)

    def _enforce_limit(self, limit: Limit, subject: object) -> None:
        self._usage = limit.increment(subject)
        # Only the first call past a limit is logged, or a flood would fill the audit log instead.
        self.audited = self.audited and self._usage.over_limit_by <= 1
        self._usage.enforce()

    def _get_handler(self) -> Handler:
        if self.request.method not in self.allowed_methods:
            problem = problems.MethodNotAllowed()
            problem.headers["Allow"] = ", ".join(self.allowed_methods)
            raise problem
        handler: Handler = getattr(self, str(self.request.method).lower())
        return handler

    def _handle(self, request: HttpRequest, handler: Handler) -> HttpResponse:
        """Call the handler, or replay the stored response of a write that has the same idempotency key."""
        if request.method in READ_METHODS:
            return self._call_handler(handler)
        body = self.body
        # The token may have been revoked while a slow body was arriving.
        self.caller.require_valid_credential()
        if body and not self.ignores_unknown_members and not declares_body(self):
            refuse_unknown_members(Serializer(), bodies.parse_json(body))
        if (header := request.headers.get("Idempotency-Key")) is not None:
            self.idempotency_key = idempotency.Key(header, self.caller, request, body)
        key = self.idempotency_key

        if self.reruns_on_retry:
            if key:
                key.claim()
            return self._call_handler(handler)
        with self.write_transaction():
            if key and (earlier := key.claim()):
                response = key.replay(earlier)
                self._record_call(response.status_code, replayed=True)
                return response
            response = self._call_handler(handler)
            if key:
                key.store(response)
            return response

    def _call_handler(self, handler: Handler) -> HttpResponse:
        response = handler(self.request, **self.kwargs)
        if isinstance(response, Response):
            # Render now, so that the bytes can be stored with the idempotency key.
            self.finalize_response(self.request, response).render()
        self.audit_success(response)
        return response

    def _handle_problem(self, problem: problems.Problem) -> HttpResponse:
        if not isinstance(problem, problems.Unavailable):
            try:
                self._record_call(problem.status, code=problem.code)
            except Exception as error:
                problem = as_problem(error)
        return problem_response(problem)

    def _record_call(self, status: int, **detail: Any) -> None:
        if self.audited:
            call = f"{str(self.request.method)[:16]} {self.request.path}"
            audit.record(self.caller.actor, audit.Event.API_CALL, call, status=status, **detail)
