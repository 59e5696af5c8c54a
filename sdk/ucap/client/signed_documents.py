"""Checks the response signatures that bind a published document to its operator."""

from collections.abc import Mapping

from ucap.fetch import Fetched
from ucap.origin.jwks import PublicKey
from ucap.origin.message import Response
from ucap.origin.results import Reason, VerificationError
from ucap.origin.signature import Signature, list_tagged_labels

MAX_SIGNATURES = 16
CLOCK_SKEW = 30.0


def verify_document(
    document: Fetched, operator: str, tag: str, keys: Mapping[str, PublicKey], now: float
) -> dict[str, float]:
    """Return the expiry of each valid signature, by its key's thumbprint.

    Raises `VerificationError` if no signature is valid.
    """
    response = Response(operator, document.headers.raw)
    last_error = VerificationError(Reason.NO_SIGNATURE, f'It has no signature with tag="{tag}".')
    expiries = {}
    for label in list_tagged_labels(response, tag)[:MAX_SIGNATURES]:
        try:
            key, expires = _check(Signature(response, label), response, document.body, keys, now)
            expiries[key.thumbprint] = expires
        except VerificationError as error:
            last_error = error
    if not expiries:
        raise last_error
    return expiries


def _check(
    signature: Signature, response: Response, body: bytes, keys: Mapping[str, PublicKey], now: float
) -> tuple[PublicKey, float]:
    if (
        not {name for name, _ in signature.components} >= {"@authority"}
        or "content-digest" not in signature.covered
    ):
        raise VerificationError(
            Reason.TARGET_NOT_COVERED, 'Its signature must cover "@authority";req and content-digest.'
        )
    if signature.expires is None:
        raise VerificationError(Reason.MALFORMED_SIGNATURE, "Its signature has no expires.")
    signature.check_time(now, CLOCK_SKEW)
    key = keys.get(signature.key_id)
    if key is None or key.is_test_key or not key.is_current(now, CLOCK_SKEW):
        raise VerificationError(
            Reason.UNKNOWN_KEY, "It is signed with a key that is no current key of the directory."
        )
    if not response.has_matching_digest(body):
        raise VerificationError(
            Reason.BAD_COMPONENT, "Its Content-Digest is not that of its body. A proxy may have changed it."
        )
    if signature.algorithm not in (None, key.algorithm) or not key.is_valid_signature(
        signature.value, signature.base()
    ):
        raise VerificationError(
            Reason.BAD_SIGNATURE, f"Its signature is wrong, or was not made for {response.url}."
        )
    return key, signature.expires
