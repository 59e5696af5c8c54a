"""Passes an upload through a `CrawlerLineFilter` as it arrives. No byte of it is written to disk."""

import hashlib
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from django.core.files.uploadedfile import UploadedFile
from django.core.files.uploadhandler import FileUploadHandler, SkipFile
from django.http import HttpRequest, QueryDict
from django.http.multipartparser import MultiPartParser

from apps.core.problems import Problem, RateLimited, TooLarge
from apps.logchecks import limits
from apps.logchecks.filtering import CrawlerLineFilter

TOO_LARGE = (
    f"The file is larger than {limits.MAX_FILE_BYTES // limits.MB} MB. "
    "Compress it with gzip, or check it with the ucap command."
)
_MAX_OTHER_FIELDS_BYTES = 3 * limits.MB

_uploading_tenants: list[UUID] = []
_lock = threading.Lock()


class FilteredUpload(UploadedFile):  # type: ignore[type-arg]
    """What a form receives instead of a file: the filter that read it, and the digest of its content."""

    def __init__(self, name: str | None, size: int, line_filter: CrawlerLineFilter, digest: str) -> None:
        super().__init__(name=name, size=size)
        self.line_filter, self.digest = line_filter, digest

    def close(self) -> None:
        """Do nothing, since there is no file to close."""


class FilteringUploadHandler(FileUploadHandler):
    """Feeds the first uploaded file to a line filter, within the limits of size and time."""

    def __init__(self, request: HttpRequest, make_filter: Callable[[QueryDict], CrawlerLineFilter]) -> None:
        """`make_filter` is called with the form fields that came before the file."""
        super().__init__(request)
        self._make_filter = make_filter
        self._parser: MultiPartParser | None = None
        self._line_filter: CrawlerLineFilter | None = None
        self._hash = hashlib.sha256()
        self._deadline = time.monotonic() + limits.MAX_UPLOAD_SECONDS

    def handle_raw_input(self, input_data: Any, meta: Any, content_length: int, *rest: Any) -> Any:
        if content_length > limits.MAX_FILE_BYTES + _MAX_OTHER_FIELDS_BYTES:
            raise TooLarge(TOO_LARGE)
        if self._parser:
            return None
        # Django does not give a handler the other fields, so this one runs the parser that collects them.
        self._parser = MultiPartParser(meta, input_data, [self], "utf-8")
        return self._parser.parse()

    def new_file(self, *arguments: Any, **options: Any) -> None:
        if self._line_filter:
            raise SkipFile
        super().new_file(*arguments, **options)
        # Django has no public way to read the fields so far. If this one goes, every upload fails.
        fields = self._parser._post  # type: ignore[union-attr]
        self._line_filter = self._make_filter(fields)

    def receive_data_chunk(self, raw_data: bytes, start: int) -> None:
        if time.monotonic() > self._deadline:
            raise Problem("The upload took too long. Compress the file with gzip, and try again.")
        if start + len(raw_data) > limits.MAX_FILE_BYTES:
            raise TooLarge(TOO_LARGE)
        if self._line_filter and raw_data:
            self._hash.update(raw_data)
            self._line_filter.feed(raw_data)

    def file_complete(self, file_size: int) -> FilteredUpload | None:
        if not self._line_filter:
            return None
        self._line_filter.feed(b"")
        return FilteredUpload(self.file_name, file_size, self._line_filter, self._hash.hexdigest())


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
