"""What the signer and the verifier must agree on."""

import re
from typing import NamedTuple

from ucap.urls import InvalidURL

TAG = "web-bot-auth"
REQUEST_ID_FIELD = "crawler-request-id"
# UCAP asks one signature to cover all of these, and Signature-Agent.
UCAP_COMPONENTS = ("@method", "@authority", "@target-uri", REQUEST_ID_FIELD)

_URL = re.compile(r"(https?)://(?:[^/?#]*@)?([^/?#@]+)([^#]*)", re.IGNORECASE)
_VISIBLE_ASCII = re.compile(r"[!-~]+")


class WireURL(NamedTuple):
    """A URL as a signature covers it. Unlike in matching, its path and query stay exactly as they are."""

    scheme: str
    authority: str
    request_target: str

    @classmethod
    def parse(cls, url: str) -> "WireURL":
        if not (parts := _URL.match(url)) or not _VISIBLE_ASCII.fullmatch(parts[0]):
            raise InvalidURL("This is not an absolute HTTP URL as it goes on the wire: ASCII, no spaces.")
        scheme, authority, target = parts[1].lower(), parts[2].lower(), parts[3]
        authority = authority.removesuffix(":443" if scheme == "https" else ":80")
        return cls(scheme, authority, target if target.startswith("/") else f"/{target}")

    def __str__(self) -> str:
        return f"{self.scheme}://{self.authority}{self.request_target}"
