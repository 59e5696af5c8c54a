"""Removes the portal's own secrets from a received mail, before anything of it is stored.

A bounce or a reply can bring back the link, code or reply address that we mailed. All staff can read mail,
and none of them may act as the person that it was sent to.
"""

import re
from contextlib import suppress
from email.encoders import encode_base64
from email.message import Message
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
        rb"(complaint(?:/|%2[Ff])case(?:/|%2[Ff]))[0-9a-fA-F]+",
        rb"(unsubscribe(?:/|%2[Ff])[\w-]{1,40}(?:/|%2[Ff]))[0-9a-fA-F]{64}",
        # A case's signature, in its reply address or its thread's id. A forwarder writes "=" for the "@".
        rb"(-)(?<=[0-9a-fA-F]{8}-)[0-9a-fA-F]{20}(?=@|%40|=)",
    )
]
# Mail programs may encode the text of these, such as an address that they repeat as its own name.
_ENCODED_HEADERS = ("Subject", "To", "Cc")


def remove_credentials(raw: bytes) -> bytes:
    """Return the mail with "REMOVED" for each secret, or unchanged if it has none."""
    # The `email` package raises errors of many kinds for malformed input. Staff can still read its source.
    with suppress(Exception):
        message = parse_message(normalise(raw))
        changes = [remove(part) for part in message.walk() for remove in (_clean_headers, _clean_content)]
        if any(changes):
            raw = message.as_bytes()
    return _remove_from(raw)


def _clean_headers(part: Message) -> bool:
    """Remove the secrets that only show once a header is decoded. Return whether there were any."""
    changed = False
    for name in _ENCODED_HEADERS:
        # One malformed header must not keep the rest of the mail from being cleaned.
        with suppress(Exception):
            value = " ".join(part.get(name, "").split()).encode()
            if (cleaned := _remove_from(value)) != value and _is_encoded(part, name):
                part.replace_header(name, cleaned.decode())
                changed = True
    return changed


def _is_encoded(part: Message, name: str) -> bool:
    return any(key.lower() == name.lower() and "=?" in value for key, value in part.raw_items())


def _clean_content(part: Message) -> bool:
    """Remove the secrets from a part's decoded content. Return whether there were any."""
    if part.is_multipart():
        return False
    content = cast(bytes, part.get_payload(decode=True))
    if (cleaned := _remove_from(content)) == content:
        return False
    del part["Content-Transfer-Encoding"]
    part.set_payload(cleaned)
    encode_base64(part)
    return True


def _remove_from(content: bytes) -> bytes:
    for pattern in _SECRETS:
        content = pattern.sub(rb"\1REMOVED", content)
    return content
