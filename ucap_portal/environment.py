"""Reads settings from the environment. A bad value gives one line that names the setting."""

import math
import os
import ssl
from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured, ValidationError
from django.core.validators import validate_email

from ucap.addresses import is_loopback_host
from ucap.urls import parse_target

T = TypeVar("T")

MIN_SECRET_LENGTH = 32
# The part before the "@" may have 64 characters, of which a case's "+" and tag take 30.
MAX_INBOX_NAME_LENGTH = 34
POSTGRESQL = "django.db.backends.postgresql"


def setting(name: str, parse: Callable[[str], T], default: str = "") -> T:
    """Parse an environment variable, or `default` if it is unset or blank."""
    try:
        return parse(os.environ.get(name, "").strip() or default)
    except (ValueError, OSError) as error:
        raise ImproperlyConfigured(f"{name}: {error}") from None


def optional(parse: Callable[[str], T]) -> Callable[[str], T | None]:
    """Return a parser that gives None for empty text."""
    return lambda text: parse(text) if text else None


def list_of(parse: Callable[[str], T]) -> Callable[[str], list[T]]:
    """Return a parser for items that are separated by commas or white space."""
    return lambda text: [parse(item) for item in text.replace(",", " ").split()]


def whole_number(lowest: int, highest: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and lowest <= int(text) <= highest):
            raise ValueError(f"expected a whole number from {lowest} to {highest}, not {text!r}")
        return int(text)

    return parse


def one_of(*words: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text.lower() not in words:
            raise ValueError(f"expected {' or '.join(words)}, not {text!r}")
        return text.lower()

    return parse


def positive_number(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(f"expected a number above zero, not {text!r}")
    return float(text)


def secret(text: str) -> str:
    if len(text) < MIN_SECRET_LENGTH:
        raise ValueError(
            f"give at least {MIN_SECRET_LENGTH} random characters, the same on every node "
            "(for example from `openssl rand -hex 32`)"
        )
    return text


def email_address(text: str) -> str:
    try:
        validate_email(text)
    except ValidationError:
        raise ValueError(f"{text!r} is not an email address") from None
    return text


def inbox_address(text: str) -> str:
    """Parse an address to which a case's `+tag` can be added, and return it in lower case."""
    name = email_address(text).rpartition("@")[0]
    if not text.isascii() or {"+", '"'} & set(name) or len(name) > MAX_INBOX_NAME_LENGTH:
        raise ValueError(
            f"give an ASCII address with no + or quotes, and at most {MAX_INBOX_NAME_LENGTH} characters "
            "before the @"
        )
    return text.lower()


def host_and_port(text: str) -> tuple[str, int]:
    """Parse `HOST:PORT`, where the host is an IP address or `localhost`."""
    host, _, port = text.rpartition(":")
    host = host.strip("[]")
    if not (host and port.isdecimal() and 0 < int(port) < 65536):
        raise ValueError(f"expected HOST:PORT, not {text!r}")
    return "127.0.0.1" if host.lower() == "localhost" else str(ip_address(host)), int(port)


def name_server(text: str) -> tuple[str, int]:
    """Parse an IP address with an optional port, which is 53 by default."""
    has_port = text.count(":") == 1 or "]:" in text
    return host_and_port(text if has_port else f"{text}:53")


def network(text: str) -> IPv4Network | IPv6Network:
    return ip_network(text, strict=False)


def ca_bundle(text: str) -> str:
    """Check that the file at this path holds certificates, and return its absolute path."""
    ssl.create_default_context(cafile=text)
    return str(Path(text).resolve())


def base_url(text: str) -> str:
    """Parse an origin that is https, or http on loopback."""
    origin = _origin(text)
    if origin.startswith("http://") and not is_loopback_host(urlsplit(origin).hostname or ""):
        raise ValueError(f"give the portal's public https:// address; {origin} is plain HTTP off loopback")
    return origin


def https_origin(text: str) -> str:
    origin = _origin(text)
    if not origin.startswith("https://"):
        raise ValueError(f"expected an https:// origin, not {text!r}")
    return origin


def database(text: str) -> dict[str, Any]:
    """Return Django's settings for a PostgreSQL or SQLite URL."""
    _check_service_url(
        text, ("postgres", "postgresql", "sqlite"), "postgresql://USER:PASSWORD@HOST:PORT/NAME"
    )
    config: dict[str, Any] = environ.Env.db_url_config(text)
    if config.get("NAME") in (None, "", ":memory:"):
        raise ValueError("the URL names no database")
    return config


def redis_url(text: str, ca_bundle: str | None) -> str:
    """Return the URL with explicit TLS certificate checks, since by default Celery makes none."""
    _check_service_url(text, ("redis", "rediss"), "redis://HOST:PORT/NUMBER")
    parts = urlsplit(text)
    if parts.scheme == "redis":
        return text
    options = {"ssl_cert_reqs": "required", "ssl_check_hostname": "true"}
    if ca_bundle:
        options["ssl_ca_certs"] = ca_bundle
    return parts._replace(query=urlencode(options | dict(parse_qsl(parts.query)))).geturl()


def email_backend(text: str) -> dict[str, Any]:
    """Return Django's `EMAIL_*` settings for a mail URL."""
    _check_service_url(
        text, environ.Env.EMAIL_SCHEMES, "smtp+tls://USER:PASSWORD@HOST:PORT or consolemail://"
    )
    backend = "apps.core.mail.smtp.EmailBackend" if urlsplit(text).scheme.startswith("smtp") else None
    config = environ.Env.email_url_config(text, backend)
    return {name: value for name, value in config.items() if value is not None}


@dataclass(frozen=True)
class ImapAccount:
    scheme: str
    host: str
    port: int
    user: str
    password: str = field(repr=False)
    folder: str


def imap_account(text: str) -> ImapAccount:
    """Parse an IMAP URL. Without TLS, which would show the password, the server must be on loopback."""
    example = "imaps://USER:PASSWORD@HOST:PORT/FOLDER"
    _check_service_url(text, ("imaps", "imap+tls", "imap"), example)
    parts = urlsplit(text)
    if not (parts.hostname and parts.username and parts.password):
        raise ValueError(f"expected {example}")
    if parts.scheme == "imap" and not is_loopback_host(parts.hostname):
        raise ValueError("imap:// is for loopback only; use imaps://, or imap+tls:// for STARTTLS")
    return ImapAccount(
        parts.scheme,
        parts.hostname,
        parts.port or (993 if parts.scheme == "imaps" else 143),
        unquote(parts.username),
        unquote(parts.password),
        unquote(parts.path.strip("/")) or "INBOX",
    )


def _check_service_url(text: str, schemes: Container[str], example: str) -> None:
    """Check a URL's scheme and port here, since the parsers' own errors can quote part of a password."""
    with suppress(ValueError):
        parts = urlsplit(text)
        if parts.scheme in schemes and parts.port != 0:
            return
    raise ValueError(f"expected {example}, with any special characters in the password percent-encoded")


def _origin(text: str) -> str:
    target = parse_target(text)
    if target.request_target != "/":
        raise ValueError(f"expected only a scheme, host and port, not {text!r}")
    return target.url.removesuffix("/")
