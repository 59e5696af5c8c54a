"""Proof that whoever presents a token also holds the key that the token is bound to."""

import secrets
import time
from collections.abc import Mapping

from ucap.keys import PrivateKey, b64url_encode
from ucap.origin.jwks import read_ed25519
from ucap.origin.message import Message
from ucap.origin.results import VerificationError
from ucap.origin.signature import Signature, list_tagged_labels
from ucap.signatures import WireURL, content_digest, sign_fields

TAG = "ucap-token"
FRESH_SECONDS = 60
MAX_NONCE_LENGTH = 200  # The service has to remember each one.


class PossessionError(Exception):
    """The call does not prove possession of the key. The message says what to fix."""


def read_public_key(jwk: object) -> dict[str, str]:
    """Return the members that define a public Ed25519 JWK, or raise `ValueError`."""
    if isinstance(jwk, Mapping) and "d" in jwk:
        raise ValueError('This is a private key. Keep it secret, and send the JWK without its "d".')
    return {"kty": "OKP", "crv": "Ed25519", "x": b64url_encode(read_ed25519(jwk).raw)}


def sign_call(
    key: PrivateKey, method: str, url: str, headers: Mapping[str, str], body: bytes
) -> dict[str, str]:
    """Return the signature headers to add to an API call. `headers` must include `Authorization`."""
    digest = {"Content-Digest": content_digest(body)} if body else {}
    fields = {name.lower(): value.strip() for name, value in {**headers, **digest}.items()}
    values = {**fields, "@method": method, "@target-uri": str(WireURL.parse(url))}
    covered = {
        f'"{name}"': values[name] for name in _list_required_components("idempotency-key" in fields, body)
    }
    parameters = {"created": int(time.time()), "nonce": secrets.token_urlsafe(16), "tag": TAG}
    return digest | sign_fields([key], covered, parameters)


def check_call(
    jwk: Mapping[str, str], method: str, url: str, headers: Mapping[str, str], body: bytes, now: float
) -> str:
    """Verify a call's signature and return its nonce, or raise `PossessionError`.

    The caller must reject a nonce that it has seen before.
    """
    try:
        return _check(jwk, Message(method, url, headers), body, now)
    except VerificationError as error:
        raise PossessionError(str(error)) from None


def _check(jwk: Mapping[str, str], message: Message, body: bytes, now: float) -> str:
    key = read_ed25519(jwk)
    if not (labels := list_tagged_labels(message, TAG)):
        raise PossessionError(f'This token is bound to a key: sign the call (RFC 9421) with tag="{TAG}".')
    signature = Signature(message, labels[0])
    required = _list_required_components(message.field("idempotency-key") is not None, body)
    if missing := [name for name in required if name not in signature.covered]:
        raise PossessionError(f"The signature must also cover {', '.join(missing)}.")
    if signature.key_id != key.thumbprint or signature.algorithm not in (None, key.algorithm):
        raise PossessionError(f"Sign with the token's Ed25519 key, whose keyid is {key.thumbprint}.")
    if abs(now - signature.created) > FRESH_SECONDS:
        raise PossessionError(
            f"The signature's `created` is {abs(now - signature.created):.0f} s from now, and may be "
            f"{FRESH_SECONDS} s at most. Sign each call afresh, and check your clock."
        )
    if signature.expires is not None and signature.expires < now:
        raise PossessionError("The signature has expired. Sign each call afresh.")
    if not signature.nonce or len(signature.nonce) > MAX_NONCE_LENGTH:
        raise PossessionError(f"The signature needs a random nonce of at most {MAX_NONCE_LENGTH} characters.")
    # This is checked even for an empty body, or an attacker could strip the body from a signed call.
    if "content-digest" in signature.covered and not message.has_matching_digest(body):
        raise PossessionError("Content-Digest must hold the sha-256 of the body as it is sent.")
    if not key.is_valid_signature(signature.value, signature.base()):
        raise PossessionError("The signature does not match this call's method, URL and headers.")
    return signature.nonce


def _list_required_components(has_idempotency_key: bool, body: bytes) -> list[str]:
    optional = {"idempotency-key": has_idempotency_key, "content-digest": bool(body)}
    return ["@method", "@target-uri", "authorization", *(name for name in optional if optional[name])]
