"""Proof of control by a file under /.well-known/."""

import hashlib
import time
from http import HTTPStatus

import webencodings  # type: ignore[import-untyped]
from ada_url import join_url
from django.conf import settings

from apps.core.http import outgoing
from apps.core.templatetags.portal import http_status
from apps.tenants.proofs.differences import find_difference, is_other_challenge
from apps.tenants.proofs.errors import ProofAbsent, ProofFailed
from ucap.fetch import Fetched, FetchError, FetchFailure
from ucap.urls import parse_target

FETCH_SECONDS = 10.0
MAX_REDIRECTS = 3
# IIS serves no file without an extension, and Notepad adds this one unasked.
EXTENSION = ".txt"
# The file is 60 bytes. The rest is room to recognise a page that was served instead.
MAX_BYTES = 64 * 1024

_REDIRECTS = (301, 302, 303, 307, 308)
_FIREWALL_HEADERS = (
    "cf-mitigated",
    "x-amzn-waf-action",
    "x-vercel-mitigated",
    "x-datadome",
    "x-sucuri-block",
)
_FIREWALL_WORDS = ("captcha", "just a moment", "checking your browser", "access denied", "enable javascript")
_ADVICE = {
    FetchFailure.NO_SUCH_NAME: "Check the spelling, and the host's A or AAAA record.",
    FetchFailure.REFUSED_ADDRESS: "Use the DNS method instead.",
    FetchFailure.BAD_CERTIFICATE: "Install a valid certificate with its whole chain, or use the DNS method.",
    FetchFailure.TOO_LARGE: "That is a page, not the file. Serve only the value at that URL.",
}
# What a server may answer for a name that it has no file for, or will not serve.
_MAY_NEED_EXTENSION = (
    "no_such_file",
    "http_error",
    "html_page",
    "wrong_value",
    "too_large",
    "firewall_challenge",
    "bad_redirect",
    "redirect_elsewhere",
)


class _NearMiss(ProofAbsent):
    """The file is there, with a mistake in it."""


class _Outage(ProofFailed):
    """The server could not be reached, or failed."""


def file_url(origin: str, value: str) -> str:
    """Return the URL of the proof file.

    The name is a hash of the value, so a server that echoes paths does not pass the check.
    """
    return f"{origin}/.well-known/ucap-challenge/{hashlib.sha256(value.encode()).hexdigest()[:32]}"


def check(origin: str, value: str) -> None:
    """Raise ProofFailed unless the origin serves the proof file with the value, under either name."""
    url, deadline = file_url(origin, value), time.monotonic() + FETCH_SECONDS
    failure = _check_url(origin, url, value, deadline)
    if not failure:
        return
    if failure.code not in _MAY_NEED_EXTENSION:
        raise failure
    second = _check_url(origin, url + EXTENSION, value, deadline)
    if not second:
        return
    # An outage during the second try must not count as absence: the proof may be under that name.
    is_in_doubt = failure.definite and isinstance(second, _Outage)
    is_closer = isinstance(second, _NearMiss) and not isinstance(failure, _NearMiss)
    raise second if is_in_doubt or is_closer else failure


def _check_url(origin: str, url: str, value: str, deadline: float) -> ProofFailed | None:
    try:
        _check_response(url, _follow(origin, url, deadline), value)
    except ProofFailed as failure:
        return failure
    return None


def _check_response(url: str, response: Fetched, value: str) -> None:
    # UTF-8, unless a byte order mark says UTF-16, which is what PowerShell writes.
    text = webencodings.decode(response.body, "utf-8")[0].strip()
    if response.status == HTTPStatus.OK and text == value:
        return

    serve_it = f"Serve a file there that holds only {value}"
    answer = http_status(response.status)
    is_page = text.startswith("<")
    challenged = response.status in (403, 429, 503) and any(
        words in text.lower() for words in _FIREWALL_WORDS
    )
    if response.status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
        raise ProofAbsent(
            "no_such_file",
            f"{url} answered “{answer}”. If your server needs an extension, as IIS does, "
            f"add {EXTENSION} to the file's name. {serve_it}",
        )
    if challenged or (
        response.status != HTTPStatus.OK and any(name in response.headers for name in _FIREWALL_HEADERS)
    ):
        raise ProofFailed(
            "firewall_challenge",
            f"A firewall answered {url} with a challenge or block page. "
            "Let /.well-known/ucap-challenge/ through it, or use the DNS method.",
        )
    if response.status != HTTPStatus.OK:
        is_outage = (
            response.status >= HTTPStatus.INTERNAL_SERVER_ERROR
            or response.status == HTTPStatus.TOO_MANY_REQUESTS
        )
        if is_outage:
            raise _Outage("http_error", f"{url} answered “{answer}”. Check that the site is up.")
        raise ProofFailed("http_error", f"{url} answered “{answer}”. Make the file readable by anyone.")
    # What the server sent is never repeated: the caller may not be someone who can read it.
    if is_page:
        raise ProofAbsent("html_page", f"{url} is an HTML page, perhaps from a catch-all route. {serve_it}")
    raise _explain_text(url, text, value) or ProofAbsent(
        "wrong_value", f"{url} holds something else ({len(response.body)} bytes). {serve_it}"
    )


def _explain_text(url: str, text: str, value: str) -> _NearMiss | None:
    """Return the failure for a file that was meant as the proof, if it seems to be."""
    if not text:
        return _NearMiss("wrong_value", f"{url} is empty. Put this in it: {value}")
    if text.startswith("{\\rtf"):
        return _NearMiss("wrong_value", f"{url} is rich text (RTF). Save it as plain text with only {value}")
    if difference := find_difference(text, value):
        return _NearMiss(difference.code, f"The value at {url} {difference.description}")
    if is_other_challenge(text):
        return _NearMiss(
            "wrong_value",
            f"{url} holds the value of another attempt, perhaps an earlier one. Replace it with {value}",
        )
    return None


def _follow(origin: str, url: str, deadline: float) -> Fetched:
    """Fetch the URL, following only HTTPS redirects within the origin."""
    first = url
    for _ in range(MAX_REDIRECTS + 1):
        response = _fetch(url, max(0.1, round(deadline - time.monotonic(), 1)))
        if response.status not in _REDIRECTS:
            return response
        try:
            target = parse_target(join_url(url, response.headers.get("Location", "")))
        except ValueError:
            raise ProofFailed(
                "bad_redirect", f"{first} redirects to an invalid URL. Serve it directly."
            ) from None
        url = target.url
        if target.origin != origin:
            raise ProofAbsent(
                "redirect_elsewhere",
                f"{first} redirects to {target.origin}, which is another site. "
                f"Enroll {target.origin} instead, or serve this one file without the redirect.",
            )
        if not url.startswith("https://"):
            raise ProofFailed("bad_redirect", f"{first} redirects to plain HTTP. Serve it over HTTPS.")
    raise ProofFailed(
        "bad_redirect", f"{first} redirects more than {MAX_REDIRECTS} times. Serve it directly."
    )


def _fetch(url: str, timeout: float) -> Fetched:
    headers = {
        "User-Agent": f"ucap-ownership-check (+{settings.UCAP_BASE_URL}/bot)",
        "Cache-Control": "no-cache",
    }
    try:
        return outgoing.build_fetcher().fetch(url, headers=headers, timeout=timeout, max_bytes=MAX_BYTES)
    except FetchError as error:
        advice = _ADVICE.get(error.reason, "Check that the site is up, and that no firewall blocks us.")
        gone = error.reason in (FetchFailure.NO_SUCH_NAME, FetchFailure.TOO_LARGE)
        raise (ProofAbsent if gone else _Outage)(
            error.reason.value, f"Fetching {url}: {error} {advice}"
        ) from None
