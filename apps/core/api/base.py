"""The base of every API view: limits, authentication, idempotency, audit and errors, written once."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.utils.functional import cached_property
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer, Serializer
from rest_framework.views import APIView

from apps.core import audit, problems
from apps.core.api import bodies, idempotency
from apps.core.api.openapi import declares_body
from apps.core.api.unknown_members import refuse_unknown_members
from apps.core.authentication import BearerAuthentication
from apps.core.callers import Caller, anonymous_caller
from apps.core.http.errors import as_problem, problem_response
from apps.core.rate_limits import MINUTE, Limit, Usage

# A script with a stale token fails a few times a second at most; more is guessing.
FAILED_AUTHENTICATION = Limit("failed-authentication", 30, MINUTE)
READS = ("GET", "HEAD")

Handler = Callable[..., HttpResponse]


class Endpoint(APIView):
    http_method_names = ["get", "head", "post", "delete"]
    renderer_classes = [bodies.JSONRenderer]
    authentication_classes: Sequence[type[BearerAuthentication]]

    rate_limit: Limit
    permission: str | None = None
    allows_anonymous = False
    media_type = bodies.JSON
    # Several times the largest report.
    max_body_bytes = 256 * 1024
    # A POST whose old answer must not be replayed. It runs again, and makes its own transactions.
    reruns_on_retry = False
    ignores_unknown_members = False

    audited = True
    caller: Caller
    idempotency_key: idempotency.Key | None = None
    _usage: Usage | None = None

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        self.request = self.initialize_request(request, *args, **kwargs)
        self.request.accepted_renderer = bodies.JSONRenderer()
        self.request.accepted_media_type = bodies.JSON
        self.headers = {}
        self.caller = anonymous_caller(request)
        try:
            self._admit(self.request)
            response = self._answer(request, self._handler())
        except Exception as error:
            response = self._refuse(as_problem(error, self.caller))
        for name, value in (self._usage.headers if self._usage else {}).items():
            response.setdefault(name, value)
        response.setdefault("Cache-Control", "no-store")
        return response

    # Not the standard library's, which before Python 3.12 would make all threads wait for one slow upload.
    @cached_property
    def body(self) -> bytes:
        if self.request.method in READS:
            return b""
        return bodies.read_body(self.request._request, self.media_type, self.max_body_bytes)

    def get_validated_data(self, serializer_class: type[BaseSerializer[Any]]) -> dict[str, Any]:
        """The body of a POST, or else the query, checked by a serializer."""
        data = bodies.parse_json(self.body) if self.request.method == "POST" else self.request.query_params
        serializer = serializer_class(data=data)
        if self.request.method == "POST" and not self.ignores_unknown_members:
            refuse_unknown_members(serializer, data)
        serializer.is_valid(raise_exception=True)
        return dict(serializer.validated_data)

    def rate_limit_key(self) -> object:
        """Whose allowance of `rate_limit` this call uses."""
        return self.caller.rate_limit_key

    def write_transaction(self) -> AbstractContextManager[object]:
        """Return the transaction that a write shares with its idempotency key and audit row."""
        return transaction.atomic()

    def _admit(self, request: Request) -> None:
        try:
            if isinstance(request.user, Caller):
                self.caller = request.user
            elif not self.allows_anonymous:
                raise problems.Unauthenticated
        except problems.Problem:
            self._count(FAILED_AUTHENTICATION, self.caller.rate_limit_key)
            raise
        self._count(self.rate_limit, self.rate_limit_key())
        if self.permission:
            self.caller.require_permission(self.permission)

    def _count(self, limit: Limit, subject: object) -> None:
        self._usage = limit.increment(subject)
        # Only the first call past a limit is logged, or a flood would fill the audit log instead.
        self.audited = self.audited and self._usage.over_limit_by <= 1
        self._usage.enforce()

    def _handler(self) -> Handler:
        if self.request.method not in self.allowed_methods:
            problem = problems.MethodNotAllowed()
            problem.headers["Allow"] = ", ".join(self.allowed_methods)
            raise problem
        handler: Handler = getattr(self, str(self.request.method).lower())
        return handler

    def _answer(self, request: HttpRequest, handler: Handler) -> HttpResponse:
        if request.method in READS:
            return self._run(handler)
        body = self.body
        # A client can take as long as it likes over its body.
        self.caller.require_valid_credential()
        if body and not self.ignores_unknown_members and not declares_body(self):
            refuse_unknown_members(Serializer(), bodies.parse_json(body))
        if (header := request.headers.get("Idempotency-Key")) is not None:
            self.idempotency_key = idempotency.Key(header, self.caller, request, body)
        key = self.idempotency_key

        if self.reruns_on_retry:
            if key:
                key.claim()
            return self._run(handler)
        with self.write_transaction():
            if key and (earlier := key.claim()):
                response = key.replay(earlier)
                self._audit(response.status_code, replayed=True)
                return response
            response = self._run(handler)
            if key:
                key.store(response)
            return response

    def _run(self, handler: Handler) -> HttpResponse:
        response = handler(self.request, **self.kwargs)
        if isinstance(response, Response):
            # Rendered now, so that the bytes can be stored with the idempotency key.
            self.finalize_response(self.request, response).render()
        self._audit(response.status_code)
        return response

    def _refuse(self, problem: problems.Problem) -> HttpResponse:
        if not isinstance(problem, problems.Unavailable):
            try:
                self._audit(problem.status, code=problem.code)
            except Exception as error:
                problem = as_problem(error)
        return problem_response(problem)

    def _audit(self, status: int, **detail: Any) -> None:
        if self.audited:
            call = f"{str(self.request.method)[:16]} {self.request.path}"
            audit.record(self.caller.actor, audit.Event.API_CALL, call, status=status, **detail)
