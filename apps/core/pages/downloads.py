"""Streamed downloads. Their number is limited, since each holds memory until its client has read it."""

import threading
from collections.abc import Callable, Iterator
from uuid import UUID
from weakref import WeakSet

from django.http import StreamingHttpResponse

from apps.core.problems import Busy

# In one server process. A download holds about 5 MB.
MAX_DOWNLOADS, MAX_DOWNLOADS_PER_TENANT = 40, 4


class _Download:
    """A download's content. Django calls `close` however the response ends, which frees its slot."""

    chunks: Iterator[bytes]

    def __init__(self, tenant_id: UUID) -> None:
        self.tenant_id = tenant_id

    def __iter__(self) -> Iterator[bytes]:
        return self.chunks

    def close(self) -> None:
        with _lock:
            _in_progress.discard(self)


# Weak, since a response that an error replaces is never closed.
_in_progress: WeakSet[_Download] = WeakSet()
_lock = threading.Lock()


def start_download(
    tenant_id: UUID, export: Callable[[], Iterator[bytes]], *, filename: str, content_type: str
) -> StreamingHttpResponse:
    """Send what `export` yields. If too many downloads are under way, refuse without calling it."""
    with _lock:
        tenants = [download.tenant_id for download in _in_progress]
        if len(tenants) >= MAX_DOWNLOADS or tenants.count(tenant_id) >= MAX_DOWNLOADS_PER_TENANT:
            raise Busy("Too many downloads are under way. Try again when one has finished.", retry_after=30)
        _in_progress.add(download := _Download(tenant_id))
    try:
        download.chunks = export()
    except BaseException:
        download.close()
        raise
    headers = {
        "Content-Disposition": f'attachment; filename="{filename}"',
        # nginx would copy the file to its disk, and read nothing more until the client had caught up.
        "X-Accel-Buffering": "no",
    }
    return StreamingHttpResponse(download, content_type=content_type, headers=headers)
