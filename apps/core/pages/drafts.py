"""Drafts: posted forms that a sign-in or a second factor interrupted.

A draft is kept in the session, encrypted so that only its author can restore it.
"""

from base64 import urlsafe_b64encode
from datetime import timedelta
from typing import TypeVar

from cryptography.fernet import Fernet, InvalidToken
from django.http import HttpRequest, QueryDict
from django.utils import timezone
from django.utils.crypto import salted_hmac

from apps.core.audit import Actor
from apps.core.callers import anonymous_caller
from apps.core.pages import form_tokens
from apps.core.pages.forms import Form
from apps.core.rate_limits import HOUR, Limit

# As long as a password link lasts, since the author may need one to sign in.
LIFETIME = timedelta(hours=2)
# More than the longest message needs.
MAX_LENGTH = 64 * 1024
# Anyone can cause a draft to be saved, without signing in.
DRAFTS_PER_ADDRESS = Limit("drafts", 60, HOUR)

F = TypeVar("F", bound=Form)


def set_author(form: F, author: Actor) -> F:
    """Put the author in the form's token, since the session may have ended by the time that it is posted."""
    form.once = form_tokens.generate(author.name)
    return form


def save_draft(request: HttpRequest) -> None:
    """Save the posted form in the session, unless it is too large or over the rate limit."""
    sent, data = request.POST, request.POST.urlencode()
    if form_tokens.FIELD not in sent or len(data) > MAX_LENGTH:
        return
    if DRAFTS_PER_ADDRESS.increment(anonymous_caller(request).rate_limit_key).over_limit_by:
        return
    cipher = _cipher(
        form_tokens.author_of(sent.get(form_tokens.FIELD, "")), request.path, sent.get("form", "")
    )
    until = timezone.now() + LIFETIME
    request.session["draft"] = {"sealed": cipher.encrypt(data.encode()).decode(), "until": until.timestamp()}
    if not request.user.is_authenticated:
        request.session.set_expiry(until)


def pop_draft(request: HttpRequest, author: Actor, form_class: type[Form]) -> QueryDict | None:
    """Remove and return the session's draft, if it is this author's, for this page and form."""
    draft = request.session.get("draft") if request.method == "GET" else None
    if draft is None:
        return None
    data = None
    if draft["until"] > timezone.now().timestamp():
        try:
            data = QueryDict(_cipher(author.name, request.path, form_class.__name__).decrypt(draft["sealed"]))
        except InvalidToken:
            return None
    del request.session["draft"]
    return data


def _cipher(author: str, path: str, form_name: str) -> Fernet:
    """Return a cipher whose key is specific to one author, page and form."""
    key = salted_hmac("ucap.draft", f"{author} {path} {form_name}", algorithm="sha256").digest()
    return Fernet(urlsafe_b64encode(key))
