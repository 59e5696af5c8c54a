"""Stops a request whose library did not call the adapter's hook, as an untested version might not.

An adapter hands each request over with a header that the library refuses to write. The hook replaces that
header when it signs, so a request that misses the hook fails before its first byte.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ucap.crawler.errors import Unsignable
from ucap.crawler.hop import Hop

_MARKER = "ucap-unsigned"
PLACEHOLDER = {"Crawler-Request-ID": f"{_MARKER}\n\0"}


def _quotes_placeholder(error: Exception) -> bool:
    return _MARKER in str(error)


@contextmanager
def require_signature(
    hop: Hop, library: str, is_refusal: Callable[[Exception], bool] = _quotes_placeholder
) -> Iterator[None]:
    """Raise `Unsignable` if the library refused the header, or answered without having the hop signed."""
    try:
        yield
    except Exception as error:
        if hop.request_uuid is None and is_refusal(error):
            raise make_missed_hook_error(library) from error
        raise
    if hop.request_uuid is None:
        raise make_missed_hook_error(library)


def make_missed_hook_error(library: str) -> Unsignable:
    """Return the error for a library that sent, or tried to send, without calling the hook."""
    return Unsignable(
        f"{library} did not let ucap sign this request. Check its version with `pip check`, "
        "and look for a subclass or patch that replaces the way it sends."
    )
