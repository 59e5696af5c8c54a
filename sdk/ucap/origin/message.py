"""A received message, and the values of its RFC 9421 components."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, quote

import http_sf

from ucap.origin.results import Reason, VerificationError
from ucap.origin.structured import parse
from ucap.signatures import WireURL, serialise_item
from ucap.urls import InvalidURL

MAX_FIELD_LENGTH = 8192  # what common servers allow a header, and twenty times a real signature

Headers = Mapping[str, str] | Iterable[tuple[str, str]] | Iterable[tuple[bytes, bytes]]

_DIGESTS = {"sha-256": hashlib.sha256, "sha-512": hashlib.sha512}
_FIELD_VALUE = re.compile(r"[\t -~]*")


class Message:
    """A request's method, URL and headers."""

    def __init__(self, method: str, url: str, headers: Headers) -> None:
        self._method = method
        self.url = url
        self._lines: dict[str, list[str]] = {}
        self._parsed: dict[tuple[str, str], Any] = {}
        # Not every framework's headers are a Mapping, but all that resemble one have `items`.
        for name, value in headers.items() if hasattr(headers, "items") else headers:
            self._lines.setdefault(_text(name).lower(), []).append(_text(value).strip(" \t"))

    def field(self, name: str) -> str | None:
        """Return a header's values joined with commas, or None. `name` is in lower case."""
        lines = self._lines.get(name)
        return ", ".join(lines) if lines else None

    def structured(self, name: str, kind: str, failure: Reason) -> Any:
        """Return a header parsed as a structured `dictionary` or `item`, or raise with this `failure`."""
        if (name, kind) not in self._parsed:
            if (value := self.field(name)) is None:
                raise VerificationError(failure, f"The request has no {name!r} field.")
            if len(value) > MAX_FIELD_LENGTH:
                raise VerificationError(
                    failure, f"The {name!r} field is longer than {MAX_FIELD_LENGTH} characters."
                )
            try:
                self._parsed[name, kind] = parse(name, value, kind)
            except ValueError:
                raise VerificationError(failure, f"The {name!r} field is not a structured {kind}.") from None
        return self._parsed[name, kind]

    def has_matching_digest(self, body: bytes) -> bool:
        """Return whether `Content-Digest` matches this body."""
        stated = self.structured("content-digest", "dictionary", Reason.BAD_COMPONENT)
        known = [(_DIGESTS[name], value) for name, (value, _) in stated.items() if name in _DIGESTS]
        return bool(known) and all(digest(body).digest() == value for digest, value in known)

    def component(self, name: str, parameters: Mapping[str, Any]) -> str:
        """Return a covered component's value, as it appears in the signature base."""
        if not parameters:
            value = self._derived(name) if name.startswith("@") else self.field(name)
        elif parameters.keys() == {"key"} and isinstance(parameters["key"], str):
            member = self.structured(name, "dictionary", Reason.BAD_COMPONENT).get(parameters["key"])
            value = member and (http_sf.ser([member]) if type(member[0]) is list else serialise_item(*member))
        elif name == "@query-param" and parameters.keys() == {"name"}:
            value = self._query_parameters.get(parameters["name"])
        else:
            raise VerificationError(
                Reason.UNSUPPORTED, f"The parameters of the component {name!r} are not supported."
            )
        if value is None or not _FIELD_VALUE.fullmatch(value):
            raise VerificationError(
                Reason.BAD_COMPONENT, f"The covered {name!r} is missing, ambiguous or not plain ASCII."
            )
        return value

    @cached_property
    def _wire_url(self) -> WireURL:
        try:
            return WireURL.parse(self.url)
        except InvalidURL as error:
            raise VerificationError(Reason.MALFORMED_URL, str(error)) from None

    @cached_property
    def _query_parameters(self) -> dict[str, str | None]:
        """The query's values by name, with None for a name that is repeated."""
        values: dict[str, str | None] = {}
        for name, value in parse_qsl(self._wire_url.request_target.partition("?")[2], keep_blank_values=True):
            encoded = _form_encoded(name)
            values[encoded] = None if encoded in values else _form_encoded(value)
        return values

    def _derived(self, name: str) -> str | None:
        match name:
            case "@method":
                return self._method
            case "@authority":
                return self._wire_url.authority
            case "@target-uri":
                return str(self._wire_url)
            case "@scheme":
                return self._wire_url.scheme
            case "@request-target":
                return self._wire_url.request_target
            case "@path":
                return self._wire_url.request_target.partition("?")[0]
            case "@query":
                return "?" + self._wire_url.request_target.partition("?")[2]
        return None


class Response(Message):
    """The response to a GET of `url`. Its signatures name parts of that request with `;req`."""

    def __init__(self, url: str, headers: Headers) -> None:
        super().__init__("GET", url, headers)

    def component(self, name: str, parameters: Mapping[str, Any]) -> str:
        return super().component(
            name, {} if name.startswith("@") and parameters == {"req": True} else parameters
        )


def _form_encoded(text: str) -> str:
    return quote(text, safe="*").replace("~", "%7E")


def _text(value: str | bytes) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else value
