"""The two documents that an operator publishes, and the response signatures that bind them to it."""

from collections.abc import Sequence

from ucap.keys import PrivateKey
from ucap.signatures import content_digest, sign_fields

DIRECTORY_PATH = "/.well-known/http-message-signatures-directory"
DIRECTORY_MEDIA_TYPE = "application/http-message-signatures-directory+json"
DIRECTORY_TAG = "http-message-signatures-directory"
METADATA_PATH = "/.well-known/ucap"
METADATA_TAG = "ucap-metadata"


def sign_document(
    body: bytes, keys: Sequence[PrivateKey], *, authority: str, tag: str, created: int, expires: int
) -> dict[str, str]:
    """Return the response headers that carry one RFC 9421 signature of the body for each key."""
    digest = content_digest(body)
    covered = {'"@authority";req': authority, '"content-digest"': digest}
    parameters = {"created": created, "expires": expires, "tag": tag}
    return {"Content-Digest": digest, **sign_fields(keys, covered, parameters)}
