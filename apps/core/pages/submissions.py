"""Makes a posted form act once, however it comes to be sent again.

| sent again by | recognised by | answer |
| --- | --- | --- |
| a double click or a reload | its token and all that it holds | the first answer, or "already done" |
| Back and Send, or another tab | what was typed, since the token is new | the form, which asks first |
| a page older than these records | the time in its token | the form, which asks first |
"""

import hashlib
from collections.abc import Callable
from datetime import timedelta
from uuid import UUID

import msgspec
from django.contrib import messages
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, QueryDict
from django.shortcuts import render
from django.utils.html import format_html

from apps.core.api.idempotency import REPLAY_WINDOW, Key
from apps.core.callers import ANONYMOUS, Caller
from apps.core.hashing import keyed_hash
from apps.core.models import IdempotencyKey
from apps.core.pages import form_tokens
from apps.core.pages.forms import Form
from apps.core.problems import Conflict
from apps.core.templatetags.portal import local_time

# A page that is not a redirect shows a secret. A double click must not lose it, nor a later reload show it.
SECRET_REPLAY_WINDOW = timedelta(seconds=10)
# The hidden field by which a person confirms that the same text is to be sent a second time.
REPEAT_FIELD = "repeat"
ALREADY_SENT = "You had already sent this, so it was not done a second time."


class Submission:
    """One POST of a form. `data` is the request's own, or a draft that is being restored."""

    def __init__(self, caller: Caller, request: HttpRequest, data: QueryDict) -> None:
        self._caller, self._request, self._data = caller, request, data
        self._token = data.get(form_tokens.FIELD)
        fields = sorted(pair for pair in data.lists() if pair[0] != "csrfmiddlewaretoken")
        contents = [fields, [_digest(file) for _, files in request.FILES.lists() for file in files]]
        self._outcome_key = self._key("outcome", contents)
        self._secret_key = self._key("secret", contents)

    def find_earlier(self) -> IdempotencyKey | None:
        """Return the record of this very submission, if it has already acted."""
        return self._outcome_key.find() if self._token else None

    def replay(self, earlier: IdempotencyKey, retry_url: str) -> HttpResponse:
        """Return the response to a repeated submission. `retry_url` is where to get another secret."""
        response = self._outcome_key.replay(earlier)
        if "Location" in response:
            messages.info(self._request, ALREADY_SENT)
            return response
        if secret_page := self._secret_key.find():
            return self._secret_key.replay(secret_page)
        context = {"sent_at": earlier.created_at, "retry_url": retry_url}
        return render(self._request, "forms/already_done.html", context, status=409)

    @transaction.atomic
    def run_once(self, form: Form, act: Callable[[], HttpResponse], retry_url: str) -> HttpResponse:
        """Call `act`, and record that in the same transaction. A concurrent duplicate waits, and replays."""
        self._caller.require_valid_credential()
        if not self._token:
            return act()
        if earlier := self._outcome_key.claim():
            return self.replay(earlier, retry_url)
        if form_tokens.is_older_than(self._token, REPLAY_WINDOW):
            raise Conflict(
                "This page is too old for us to tell whether you have sent it before, so nothing was "
                "done this time. If it still needs doing, send it again.",
                code="form_expired",
            )
        keys = [self._outcome_key, *self._claim_typed_values(form)]
        response = act()
        redirects = isinstance(response, HttpResponseRedirect)
        for key in keys:
            if response.streaming:
                # A download changes nothing, and may be fetched again.
                key.release()
            else:
                key.store(response if redirects else HttpResponse())
        if not redirects and not response.streaming:
            self._secret_key.claim()
            self._secret_key.store(response, SECRET_REPLAY_WINDOW)
        return response

    def _claim_typed_values(self, form: Form) -> list[Key]:
        """Refuse what this person has already sent from this page, until they confirm that they mean it."""
        if form.may_repeat or not (values := form.values_not_to_repeat()):
            return []
        # Anonymous callers share one actor, and must not learn of each other's complaints.
        is_anonymous = self._caller.actor.name == ANONYMOUS
        browser = self._request.META.get("CSRF_COOKIE") if is_anonymous else None
        key = self._key("typed", [browser, form.kind, values])
        if REPEAT_FIELD in self._data:
            key.release()
        if earlier := key.claim():
            form.asks_to_repeat = True
            url = key.replay(earlier).get("Location") if earlier.reply else None
            detail = format_html(
                "You already sent this on {}, so nothing was done this time. {}"
                "If you do want it done twice, send it again.",
                local_time(earlier.created_at),
                format_html('<a href="{}">See the result</a>. ', url) if url else "",
            )
            raise Conflict(detail, code="already_sent")
        return [key]

    def _key(self, purpose: str, contents: object) -> Key:
        digest = keyed_hash("form", msgspec.json.encode([purpose, self._request.get_full_path(), contents]))
        return Key(str(UUID(bytes=digest)), self._caller, self._request, b"")


def _digest(file: UploadedFile) -> str:  # type: ignore[type-arg]
    """Return a hash of an uploaded file. An upload handler that keeps no content sets `digest` itself."""
    if digest := getattr(file, "digest", None):
        return str(digest)
    content = file.read()
    file.seek(0)
    return hashlib.sha256(content).hexdigest()
