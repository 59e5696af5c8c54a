"""What a received mail's page shows of its original. A large mail's is stored, as parsing it is slow."""

import msgspec

from apps.cases.limits import MAX_MESSAGE_LENGTH
from apps.inbox.limits import PREVIEW_BYTES
from apps.inbox.models import ReceivedMail
from apps.inbox.parsing import ParsedMail, clean_text, parse_mail

MAX_FILES_NAMED = 20


class Preview(msgspec.Struct):
    # The starts of the mail's text and of its source.
    text: str
    source: str
    is_text_longer: bool
    file_names: list[str]
    answer_to: str


def encode_if_large(original: bytes, mail: ParsedMail) -> bytes | None:
    """Return the value for `ReceivedMail.preview`."""
    return msgspec.json.encode(_build(original, mail)) if len(original) > PREVIEW_BYTES else None


def get_preview(received: ReceivedMail) -> Preview:
    if received.preview:
        return msgspec.json.decode(received.preview, type=Preview)
    return _build(received.original, parse_mail(received.original))


def _build(original: bytes, mail: ParsedMail) -> Preview:
    return Preview(
        text=mail.text[:MAX_MESSAGE_LENGTH],
        source=clean_text(original[:MAX_MESSAGE_LENGTH].decode(errors="replace")),
        is_text_longer=len(mail.text) > MAX_MESSAGE_LENGTH,
        file_names=[file.name for file in mail.files[:MAX_FILES_NAMED]],
        answer_to=mail.reply_to or mail.sender,
    )
