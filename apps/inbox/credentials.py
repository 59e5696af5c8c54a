"""Removes the portal's own secrets from a received mail, before anything of it is stored.

A bounce or a reply can bring back the password link or the code that we mailed, and all staff can read mail.
"""

import re
from email.encoders import encode_base64
from typing import cast

from apps.inbox.parsing import normalise, parse_message

# The first group of each is kept. A mail filter may have put a link inside its own, percent-encoded.
_SECRETS = [
    re.compile(pattern)
    for pattern in (
        rb"(password(?:/|%2[Ff])choose(?:/|%2[Ff])[0-9a-z]+(?:/|%2[Ff]))[\w-]+",
        rb"(email(?:/|%2[Ff])confirm(?:\?|%3[Ff])token(?:=|%3[Dd]))[\w%:.-]+",
        rb"(ucap_[a-z]+_)[\w-]{43}",
        rb"(?s)(this code\b.{0,400}?Code: )\d{8}",
    )
]


def remove_credentials(raw: bytes) -> bytes:
    """Return the mail with "REMOVED" for each password link, code and token, or unchanged if it has none."""
    try:
        message, changed = parse_message(normalise(raw)), False
        for part in (part for part in message.walk() if not part.is_multipart()):
            content = cast(bytes, part.get_payload(decode=True))
            if (cleaned := _remove_from(content)) != content:
                del part["Content-Transfer-Encoding"]
                part.set_payload(cleaned)
                encode_base64(part)
                changed = True
        return message.as_bytes() if changed else raw
    # The `email` package raises errors of many kinds for malformed input. Staff can still read its source.
    except Exception:
        return _remove_from(raw)


def _remove_from(content: bytes) -> bytes:
    for pattern in _SECRETS:
        content = pattern.sub(rb"\1REMOVED", content)
    return content
