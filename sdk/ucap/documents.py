"""The two documents that an operator publishes, and the response signatures that bind them to it."""

import hashlib
from collections.abc import Sequence
from typing import Any

import http_sf

from ucap.keys import PrivateKey

DIRECTORY_PATH = "/.well-known/http-message-signatures-directory"
DIRECTORY_MEDIA_TYPE = "application/http-message-signatures-directory+json"
DIRECTORY_TAG = "http-message-signatures-directory"
METADATA_PATH = "/.well-known/ucap"
METADATA_TAG = "ucap-metadata"


def sign_document(
    body: bytes, keys: Sequence[PrivateKey], *, authority: str, tag: str, created: int, expires: int
) -> dict[str, str]:
    """Response headers with one RFC 9421 signature for each key."""
    digest = http_sf.ser({"sha-256": hashlib.sha256(body).digest()})
    components = [("@authority", {"req": True}), ("content-digest", {})]
    inputs: dict[str, Any] = {}
    signatures: dict[str, Any] = {}
    for number, key in enumerate(keys, start=1):
        label = f"sig{number}"
        inputs[label] = (
            components,
            {"created": created, "expires": expires, "keyid": key.key_id, "alg": "ed25519", "tag": tag},
        )
        base = (
            f'"@authority";req: {authority}\n'
            f'"content-digest": {digest}\n'
            f'"@signature-params": {http_sf.ser([inputs[label]])}'
        )
        signatures[label] = key.sign(base.encode())
    return {
        "Content-Digest": digest,
        "Signature-Input": http_sf.ser(inputs),
        "Signature": http_sf.ser(signatures),
    }
