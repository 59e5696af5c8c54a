"""Passes an upload through a `CrawlerLineFilter` as it arrives. No byte of it is written to disk."""

import hashlib
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from queue import Queue
from typing import Any
from uuid import UUID

from django.core.exceptions import TooManyFilesSent
from django.core.files.uploadedfile import UploadedFile
from django.core.files.uploadhandler import FileUploadHandler
from django.http import HttpRequest, QueryDict
from django.http.multipartparser import MultiPartParser

from apps.core.problems import Problem, RateLimited, TooLarge
from apps.logchecks import limits
from apps.logchecks.filtering import CrawlerLineFilter

TOO_LARGE = (
    f"The log is larger than {limits.MAX_FILE_BYTES // limits.MB} MB. "
    "Compress it, or check it with the ucap command."
)
TOO_MANY = f"Choose at most {limits.MAX_UPLOADED_FILES} files, or put them in one zip file."
_MAX_OTHER_FIELDS_BYTES = 3 * limits.MB
_MAX_WAITING_CHUNKS = 16

_uploading_tenants: list[UUID] = []
_lock = threading.Lock()


class FilteredUpload(UploadedFile):  # type: ignore[type-arg]
    """What a form receives instead of files: the filter that read them, and the digest of their content."""

    def __init__(self, name: str | None, size: int, line_filter: CrawlerLineFilter, digest: str) -> None:
        super().__init__(name=name, size=size)
        self.line_filter, self.digest = line_filter, digest

    def close(self) -> None:
        """Do nothing, since there is no file to close."""


class _FilterThread:
    """Runs a line filter beside the request: Django pushes an upload's chunks, but unpacking pulls them."""

    def __init__(self, line_filter: CrawlerLineFilter) -> None:
        self.line_filter = line_filter
        # For each file its name, its chunks and `b""`. None ends the upload.
        self._queue: Queue[Any] = Queue(_MAX_WAITING_CHUNKS)
        self._is_in_file = False
        self._executor = ThreadPoolExecutor(1, "log-upload")
        self._result = self._executor.submit(self._run)

    def start_file(self, name: str) -> None:
        self._end_file()
        self._queue.put(name)
        self._is_in_file = True

    def write(self, chunk: bytes) -> None:
        if chunk:
            self._queue.put(chunk)

    def finish(self) -> None:
        """Wait until the filter has read everything, and raise whatever it raised."""
        self._end_file()
        self._queue.put(None)
        self._executor.shutdown()
        self._result.result()

    def _end_file(self) -> None:
        if self._is_in_file:
            self._queue.put(b"")

    def _run(self) -> None:
        files = self._receive_files()
        try:
            self.line_filter.read(files)
        finally:
            # The request would wait for ever on a full queue.
            for _ in files:
                pass

    def _receive_files(self) -> Iterator[tuple[str, Iterator[bytes]]]:
        for name in iter(self._queue.get, None):
            chunks = iter(self._queue.get, b"")
            yield name, chunks
            for _ in chunks:
                pass


class FilteringUploadHandler(FileUploadHandler):
    """Feeds the uploaded files to one line filter, within the limits of size and time."""

    def __init__(self, request: HttpRequest, make_filter: Callable[[QueryDict], CrawlerLineFilter]) -> None:
        """`make_filter` is called with the form fields that came before the first file."""
        super().__init__(request)
        self._make_filter = make_filter
        self._parser: MultiPartParser | None = None
        self._thread: _FilterThread | None = None
        self._names: list[str] = []
        self._size = 0
        self._hash = hashlib.sha256()
        self._deadline = time.monotonic() + limits.MAX_UPLOAD_SECONDS

    def handle_raw_input(self, input_data: Any, meta: Any, content_length: int, *rest: Any) -> Any:
        if content_length > limits.MAX_FILE_BYTES + _MAX_OTHER_FIELDS_BYTES:
            raise TooLarge(TOO_LARGE)
        if self._parser:
            return None
        # Django does not give a handler the other fields, so this one runs the parser that collects them.
        self._parser = MultiPartParser(meta, input_data, [self], "utf-8")
        try:
            return self._parser.parse()
        except TooManyFilesSent:
            raise TooLarge(TOO_MANY) from None
        finally:
            if self._thread:
                self._thread.finish()

    def new_file(self, field_name: str, file_name: str, *arguments: Any, **options: Any) -> None:
        super().new_file(field_name, file_name, *arguments, **options)
        if not self._thread:
            # Django has no public way to read the fields so far. If this one goes, every upload fails.
            fields = self._parser._post  # type: ignore[union-attr]
            self._thread = _FilterThread(self._make_filter(fields))
        self._names.append(file_name)
        self._thread.start_file(file_name)

    def receive_data_chunk(self, raw_data: bytes, start: int) -> None:
        if time.monotonic() > self._deadline:
            raise Problem("The upload took too long. Compress the log, and try again.")
        self._size += len(raw_data)
        if self._size > limits.MAX_FILE_BYTES:
            raise TooLarge(TOO_LARGE)
        if self._thread:
            self._hash.update(raw_data)
            self._thread.write(raw_data)

    def file_complete(self, file_size: int) -> FilteredUpload | None:
        """Return an upload that stands for all the files so far. The form takes the last one."""
        if not self._thread:
            return None
        first, *others = self._names
        name = f"{first} and {len(others)} more" if others else first
        return FilteredUpload(name, self._size, self._thread.line_filter, self._hash.hexdigest())


@contextmanager
def reserve_upload_slot(tenant_id: UUID) -> Iterator[None]:
    """Hold one of this process's upload slots, or raise `RateLimited` if the tenant can have none."""
    with _lock:
        if (
            len(_uploading_tenants) >= limits.MAX_CONCURRENT_UPLOADS
            or _uploading_tenants.count(tenant_id) >= limits.MAX_CONCURRENT_UPLOADS_PER_TENANT
        ):
            raise RateLimited("Other logs are being read just now. Try again in a minute.", retry_after=60)
        _uploading_tenants.append(tenant_id)
    try:
        yield
    finally:
        with _lock:
            _uploading_tenants.remove(tenant_id)
