"""Log formats. Both hide secrets, which can reach a message through any path or exception."""

import logging
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote, urlsplit

from pythonjsonlogger.json import JsonFormatter

HIDDEN = "[hidden]"

_USERINFO = re.compile(r"(?<=://)[^/\s]+(?=@)")
_LONG_WORD = re.compile(r"[A-Za-z0-9_+-]{20,}")
# A long word is taken for a secret unless it is an id, or is spelt as names in code are.
_READABLE = re.compile(
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[a-z_-]+|[A-Z_]+|[A-Z]{0,6}([A-Z][a-z]{2,})+"
)
# Hiding a shorter password wherever it occurs would also hide parts of ordinary words.
_SHORTEST_PASSWORD = 6


def passwords_in(*urls: str) -> list[str]:
    """Return the passwords in these URLs, both as written and percent-decoded."""
    spellings = [urlsplit(url).password or "" for url in urls]
    return [*spellings, *map(unquote, spellings)]


class SecretMasker:
    """Replaces known secrets, URL credentials and random-looking words in a text."""

    def __init__(self, secrets: Iterable[str | None]) -> None:
        self._secrets = [secret for secret in secrets if secret and len(secret) >= _SHORTEST_PASSWORD]

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, HIDDEN)
        text = _USERINFO.sub(HIDDEN, text)
        return _LONG_WORD.sub(lambda word: word[0] if _READABLE.fullmatch(word[0]) else HIDDEN, text)


class TextFormatter(logging.Formatter):
    def __init__(self, secrets: Iterable[str | None]) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")
        self._mask = SecretMasker(secrets)

    def format(self, record: logging.LogRecord) -> str:
        return self._mask(super().format(record))


class JSONFormatter(JsonFormatter):
    def __init__(self, secrets: Iterable[str | None]) -> None:
        super().__init__("%(levelname)s %(name)s %(message)s", timestamp="time")
        self._mask = SecretMasker(secrets)

    def process_log_record(self, log_data: dict[str, Any]) -> dict[str, Any]:
        """Keep only the standard fields, since libraries attach whole requests and tasks' arguments."""
        entry = {"time": log_data["time"], "level": log_data["levelname"], "logger": log_data["name"]}
        entry["message"] = self._mask(log_data["message"])
        if traceback := log_data.get("exc_info"):
            entry["traceback"] = self._mask(traceback)
        return entry


def replace_path_with_route(record: logging.LogRecord) -> bool:
    """Log a failed request by its route. Django logs its path, which may be a one-time link."""
    if (request := getattr(record, "request", None)) is not None:
        match = getattr(request, "resolver_match", None)
        record.msg = "%s: %s"
        record.args = (getattr(record, "status_code", "Failed"), f"/{match.route}" if match else "no route")
    return True
