"""Reads a mail's bytes into plain values. It uses no database."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from email import message_from_bytes
from email.message import EmailMessage, Message
from email.parser import BytesHeaderParser
from email.policy import EmailPolicy
from email.utils import getaddresses
from functools import lru_cache
from itertools import count
from mimetypes import guess_extension
from typing import Any, cast

import html_text
import webencodings  # type: ignore[import-untyped]

from apps.cases.attachments import NewFile
from apps.core.mail.addresses import canonical_email
from apps.inbox.limits import MAX_HEADER_LENGTH, MAX_PARTS, MAX_TEXT_LENGTH, PREVIEW_BYTES

MAX_SUBJECT_LENGTH = 200
# The headers that name where a mail was sent. A mail server's own come first: they hold a Bcc too.
_RECIPIENT_HEADERS = ("X-Original-To", "Delivered-To", "Envelope-To", "To", "Cc")
_MESSAGE_ID = re.compile(r"<[!-;=?-~]{3,250}>")
# Control characters, and halves of surrogate pairs. PostgreSQL can store neither NUL nor those.
_UNSTORABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff\ufeff]")
# Parts for programs, which a reader would not call attachments.
_MACHINE_PARTS = ("message/feedback-report", "application/pgp-signature", "application/pkcs7-signature")
# A private-use character, which stands for a line end while the HTML library joins lines.
_LINE_END = "\ue000"

# The `email` package parses a header again each time that it looks at it.
_parse_header = lru_cache(maxsize=256)(EmailPolicy().header_fetch_parse)


class _BoundedPolicy(EmailPolicy):
    def header_fetch_parse(self, name: str, value: str) -> Any:
        return _parse_header(name, value[:MAX_HEADER_LENGTH])


# Without refolding, an attached mail is written out again with its headers as they came.
_POLICY = _BoundedPolicy(refold_source="none")


@dataclass(frozen=True)
class ParsedMail:
    """What could be read of a mail. `message` has at least the headers."""

    message: Message
    text: str = ""
    files: list[NewFile] = field(default_factory=list)
    readable: bool = True

    def get_header(self, *names: str) -> str:
        """Return the undecoded values of these headers on one line. This never fails, however malformed."""
        items = list(self.message.raw_items())
        values = (value for name in names for key, value in items if key.lower() == name.lower())
        raw = ", ".join(values)[:PREVIEW_BYTES].encode(errors="surrogateescape")
        return " ".join(clean_text(raw.decode(errors="replace")).split())

    @property
    def subject(self) -> str:
        try:
            subject = str(self.message.get("Subject", ""))
        except UnicodeError:
            subject = self.get_header("Subject")
        return " ".join(clean_text(subject).split())[:MAX_SUBJECT_LENGTH]

    @property
    def sender(self) -> str:
        return self._get_address("From")

    @property
    def reply_to(self) -> str:
        return self._get_address("Reply-To")

    @property
    def recipients(self) -> str:
        return self.get_header(*_RECIPIENT_HEADERS)

    @property
    def message_id(self) -> str:
        found = _MESSAGE_ID.search(self.get_header("Message-ID"))
        # "=?" would be read as an encoded word in our answer.
        return found[0] if found and "=?" not in found[0] else ""

    def _get_address(self, name: str) -> str:
        # The library recurses for each nested comment.
        with suppress(RecursionError):
            for _, address in getaddresses([self.get_header(name)[:MAX_HEADER_LENGTH]]):
                with suppress(ValueError):
                    return canonical_email(address)
        return ""


def parse_mail(raw: bytes) -> ParsedMail:
    """Return a mail's text and files or, if it is malformed or past a limit, only its headers."""
    raw = normalise(raw)
    try:
        message = parse_message(raw)
        texts, files = _read_parts(message)
        text = clean_text("\n\n".join(texts)[:MAX_TEXT_LENGTH]).strip()
    # The `email` package and lxml raise errors of many kinds for malformed input.
    except Exception:
        return parse_headers(raw)
    return ParsedMail(message, text, files, readable=bool(message.keys()))


def parse_headers(raw: bytes) -> ParsedMail:
    """Return a mail with only its headers, as one that is not readable."""
    head = normalise(raw[:PREVIEW_BYTES]).partition(b"\n\n")[0]
    # The parser reads these, and they may be what is malformed.
    head = re.sub(rb"(?im)^content-", b"X-Content-", head)
    return ParsedMail(BytesHeaderParser(policy=_POLICY).parsebytes(head), readable=False)


def normalise(raw: bytes) -> bytes:
    """Remove what saving a mail to a file can put before it. Line ends stay, as a file may hold them."""
    return raw.removeprefix(b"\xef\xbb\xbf").lstrip(b"\r\n")


def clean_text(text: str) -> str:
    """Return text with LF line ends, and without the characters that cannot be stored or shown."""
    return _UNSTORABLE.sub("", re.sub("\r\n?", "\n", text))


def parse_message(raw: bytes) -> EmailMessage:
    """Return a mail as the `email` package has it. This raises if it is malformed or has too many parts."""
    parts = count()

    def make_part(policy: Any) -> EmailMessage:
        if next(parts) > MAX_PARTS:
            raise ValueError("The mail has too many parts.")
        return EmailMessage(policy)

    return cast(EmailMessage, message_from_bytes(raw, policy=_POLICY.clone(message_factory=make_part)))


def _read_parts(part: EmailMessage) -> tuple[list[str], list[NewFile]]:
    """Return the texts that a mail reader would show, in order, and everything else as files."""
    kind = part.get_content_type()
    if part.get_content_maintype() == "multipart":
        if not part.is_multipart() or kind == "multipart/encrypted":
            raise ValueError("The mail's parts cannot be found, or are encrypted.")
        children = [_read_parts(cast(EmailMessage, child)) for child in part.iter_parts()]
        texts = [each for each, _ in children if each]
        # The first alternative is the plainest.
        shown = texts[:1] if kind == "multipart/alternative" else texts
        return [text for each in shown for text in each], [file for _, files in children for file in files]
    if kind in _MACHINE_PARTS:
        return [], []
    if kind in ("text/plain", "text/html") and not part.is_attachment() and not part.get_filename():
        text = _decode_text(part)
        text = _html_to_text(text) if kind == "text/html" else text
        return [text] if text.strip() else [], []
    return [], [_read_file(part)]


def _decode_text(part: EmailMessage) -> str:
    content = cast(bytes, part.get_payload(decode=True))[: 4 * MAX_TEXT_LENGTH]
    label = part.get_content_charset("utf-8")
    # Scripts label UTF-8 as ASCII, which is a subset of it.
    encoding = webencodings.lookup("utf-8" if "ascii" in label else label) or webencodings.UTF8
    return str(webencodings.decode(content, encoding)[0])


def _html_to_text(html: str) -> str:
    tree = html_text.parse_html(clean_text(html))
    # Words such as "my blog" may be all that stands for the site's address.
    for link in tree.iter("a"):
        target = link.get("href", "").strip()
        scheme, _, address = target.partition("://")
        if scheme.lower() in ("http", "https") and address.rstrip("/") not in link.text_content():
            link.tail = f" <{target}>{link.tail or ''}"
    # Log lines come in `pre`, whose line ends the library would join.
    for block in list(tree.iter("pre")):
        for line_break in block.iter("br"):
            line_break.tail = f"\n{line_break.tail or ''}"
        text = block.text_content()
        block.clear(keep_tail=True)
        block.text = text.replace("\n", _LINE_END)
    return str(html_text.extract_text(tree)).replace(_LINE_END, "\n")


def _read_file(part: EmailMessage) -> NewFile:
    if part.is_multipart():
        content = b"".join(child.as_bytes() for child in cast(list[Message], part.get_payload()))
    else:
        content = cast(bytes, part.get_payload(decode=True))
    name = part.get_filename() or f"attachment{guess_extension(part.get_content_type()) or ''}"
    return NewFile(clean_text(name), content)
