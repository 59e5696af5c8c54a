"""A parsed log line, and the errors of parsing."""

from datetime import datetime

from msgspec import Struct


class LogError(Exception):
    """The file cannot be read as a log. The message says why, and what to do."""


class BadLine(Exception):
    """One line cannot be used. The rest of the file can."""


class Entry(Struct, frozen=True, kw_only=True, gc=False):
    """One request in a log. A value that the log lacks is None, and every value is untrusted."""

    line: int
    request_uuid: str | None
    """None for a line that was found by its User-Agent alone, or whose id is malformed."""
    malformed_id: str | None = None
    """The start of an id that is no lowercase UUIDv4. No crawler sends one, so the line is an impostor's."""
    method: str | None = None
    host: str | None = None
    """In lower case, without a port."""
    target: str | None = None
    source_ip: str | None = None
    timestamp: datetime | None = None
    """In UTC, cut to the second."""
    local_time: datetime | None = None
    """The logged time, if `timestamp` is None only because nothing gives its zone."""
    status: int | None = None
    user_agent: str | None = None
    agents: tuple[str, ...] = ()
    """The operators that the logged `Signature-Agent` names."""
    guessed_id: bool = False
    """True if the id had no label, so that it could be a trace id of the site's own."""
    exact_target: bool = True
    """False if the server may have decoded or rewritten the target."""
    may_lack_query: bool = False
    """True if the target is from a column, such as `URL`, that some exports leave the query out of."""
    proxied: bool = False
    """True if the address, and perhaps the host, seems to be a proxy's."""
    forwarded: bool = False
    """True if the address is from a header such as `X-Forwarded-For`. The host may then be a proxy's."""
    file: str | None = None
    """The file or archive member, if the log has several."""
