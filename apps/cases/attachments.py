"""Files on their way into a case, and out of it as downloads."""

import re
from io import BytesIO
from typing import Any, NamedTuple

from django.core.files.uploadedfile import InMemoryUploadedFile
from django.core.files.uploadhandler import FileUploadHandler
from django.dispatch import Signal
from django.http import HttpResponse
from django.utils.http import content_disposition_header

from apps.cases.limits import MAX_ATTACHMENT_BYTES
from apps.cases.models.attachments import MAX_NAME_LENGTH
from apps.core.rate_limits import MINUTE, Limit

# Each download is held in memory until it is sent.
DOWNLOADS = Limit("file downloads", 60, MINUTE)

# Sent with `attachment` when staff delete one, so that any other copy of it can go too.
attachment_deleted = Signal()


class NewFile(NamedTuple):
    name: str
    content: bytes


def clean_name(name: str) -> str:
    """Return a file's name without folders or invisible characters, shortened in the middle to fit."""
    visible = "".join(filter(str.isprintable, " ".join(name.split())))
    name = re.sub(r'[:*?"<>|]', "_", re.split(r"[/\\]", visible)[-1]).strip(". ") or "file"
    return name if len(name) <= MAX_NAME_LENGTH else f"{name[: MAX_NAME_LENGTH - 21]}…{name[-20:]}"


def send_as_download(name: str, content: bytes | memoryview) -> HttpResponse:
    """Return a response that a browser saves, and never shows or runs, whatever the content is."""
    headers = {
        "Content-Disposition": str(content_disposition_header(True, name)),
        "Content-Security-Policy": "default-src 'none'; sandbox",
        "Cross-Origin-Resource-Policy": "same-origin",
    }
    return HttpResponse(bytes(content), content_type="application/octet-stream", headers=headers)


class AttachmentUploadHandler(FileUploadHandler):
    """Keeps in memory the files for a view that sets `takes_attachments`, and drops all others.

    Past the limit it only counts, so that the form can be shown again with its text and an error.
    """

    def __init__(self, request: Any) -> None:
        super().__init__(request)
        view = getattr(getattr(request.resolver_match, "func", None), "view_class", None)
        self._enabled = getattr(view, "takes_attachments", False)
        self._received = 0

    def new_file(self, *args: Any, **kwargs: Any) -> None:
        super().new_file(*args, **kwargs)
        self._content = BytesIO()

    def receive_data_chunk(self, raw_data: bytes, start: int) -> None:
        self._received += len(raw_data)
        if self._enabled and self._received <= MAX_ATTACHMENT_BYTES:
            self._content.write(raw_data)

    def file_complete(self, file_size: int) -> InMemoryUploadedFile | None:
        if not self._enabled:
            return None
        self._content.seek(0)
        return InMemoryUploadedFile(self._content, self.field_name, self.file_name, None, file_size, None)
