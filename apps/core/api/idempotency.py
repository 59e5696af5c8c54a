"""The `Idempotency-Key` header. A key, its write and its response commit together or not at all."""

import re
from datetime import timedelta
from uuid import UUID

import msgspec
from django.db import IntegrityError, transaction
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from apps.core.callers import ANONYMOUS, Caller
from apps.core.credentials import hash_secret
from apps.core.hashing import keyed_hash
from apps.core.http.converters import AnyCaseUUID
from apps.core.models import IdempotencyKey
from apps.core.problems import Conflict, KeyReused, Problem

REPLAY_WINDOW = timedelta(hours=24)
_KEY = re.compile(r'(?P<quote>"?)(?P<key>[ !#-~]{1,255})(?P=quote)')


class Reply(msgspec.Struct):
    """A stored response. The field names are part of the stored format."""

    status: int
    headers: dict[str, str]
    body: bytes
    relied_on: list[str]


class Key:
    """One caller's idempotency key, for one request."""

    def __init__(self, header: str, caller: Caller, request: HttpRequest, body: bytes) -> None:
        self._caller, self._path = caller, request.path
        self.hash = hash_secret(f"{caller.actor.name} {_parse(header, caller)}")
        call = f"{request.method} {request.get_full_path()}\n".encode()
        self._request_hash = keyed_hash("idempotency", call + body).hex()
        self._row = IdempotencyKey.objects.filter(key_hash=self.hash)

    def find(self) -> IdempotencyKey | None:
        """Return the key's earlier use, without claiming it."""
        return self._row.filter(created_at__gte=timezone.now() - REPLAY_WINDOW).first()

    def claim(self) -> IdempotencyKey | None:
        """Insert the key, or return its earlier use. The unique index makes a concurrent duplicate wait."""
        while True:
            try:
                with transaction.atomic():
                    IdempotencyKey.objects.create(key_hash=self.hash, request_hash=self._request_hash)
            except IntegrityError:
                self._row.filter(created_at__lt=timezone.now() - REPLAY_WINDOW).delete()
            else:
                return None
            if earlier := self._row.first():
                if earlier.request_hash != self._request_hash:
                    raise KeyReused
                return earlier

    def release(self) -> None:
        """Delete the key, so that it can be used again."""
        self._row.delete()

    def store(self, response: HttpResponse, replay_for: timedelta = REPLAY_WINDOW) -> None:
        """Save the response, to be replayed for `replay_for`."""
        relied_on = sorted(self._caller.relied_on)
        reply = Reply(response.status_code, dict(response.headers), response.content, relied_on)
        named = re.search(AnyCaseUUID.regex, f"{self._path} {response.get('Location')}")
        self._row.update(
            reply=msgspec.msgpack.encode(reply),
            subject=named[0].lower() if named else "",
            # All keys expire at the same age, so backdate one that is to expire sooner.
            created_at=timezone.now() - REPLAY_WINDOW + replay_for,
        )

    def replay(self, earlier: IdempotencyKey) -> HttpResponse:
        """Return the stored response, if the caller still owns the origins that it describes."""
        if earlier.reply is None:
            raise Conflict("That call succeeded, but its answer has since been redacted.", code="redacted")
        reply = msgspec.msgpack.decode(earlier.reply, type=Reply)
        self._caller.require_origins(reply.relied_on)
        headers = reply.headers | {"Idempotent-Replayed": "true"}
        return HttpResponse(reply.body, status=reply.status, headers=headers)


def erase_replies_about(subject: UUID) -> None:
    """Erase the stored responses about a redacted resource. Their keys stay used."""
    IdempotencyKey.objects.filter(subject=str(subject)).update(reply=None)


def delete_expired_keys() -> None:
    IdempotencyKey.objects.filter(created_at__lt=timezone.now() - REPLAY_WINDOW).delete()


def _parse(header: str, caller: Caller) -> str:
    code = "invalid_idempotency_key"
    match = _KEY.fullmatch(header.strip())
    if not match:
        raise Problem("An Idempotency-Key is 1 to 255 printable ASCII characters.", code=code)
    if caller.actor.name != ANONYMOUS:
        return match["key"]
    # Anonymous callers share one namespace, so a guessable key would replay someone else's secret.
    try:
        return str(UUID(match["key"]))
    except ValueError:
        raise Problem("Without a token, the Idempotency-Key must be a random UUID.", code=code) from None
