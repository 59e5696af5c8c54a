"""The usable keys of a JSON Web Key Set."""

from contextlib import suppress
from typing import Any, Literal, NamedTuple

import msgspec
from nacl.bindings import crypto_sign_BYTES, crypto_sign_open, crypto_sign_PUBLICKEYBYTES
from nacl.exceptions import BadSignatureError

from ucap.keys import b64url_decode, b64url_encode, thumbprint

# No real time in seconds is this large, and one live directory gives milliseconds.
_SURELY_MILLISECONDS = 1e11


class PublicKey(NamedTuple):
    raw: bytes
    not_before: float
    not_after: float

    def verifies(self, signature: bytes, message: bytes) -> bool:
        # libsodium takes the two joined, so a longer signature would smuggle in the start of the message.
        if len(signature) != crypto_sign_BYTES:
            return False
        try:
            crypto_sign_open(signature + message, self.raw)
        except BadSignatureError:
            return False
        return True


class _KeySet(msgspec.Struct):
    keys: list[Any]


class _Ed25519(msgspec.Struct):
    kty: Literal["OKP"]
    crv: Literal["Ed25519"]
    x: str
    kid: str | None = None
    use: Literal["sig"] | None = None
    nbf: float | None = None
    exp: float | None = None


def read_keys(jwks: object) -> dict[str, PublicKey]:
    """Ed25519 keys by thumbprint and by `kid`. Other entries are skipped; no key set is a `ValueError`."""
    by_label, by_thumbprint = {}, {}
    for entry in msgspec.convert(jwks, _KeySet).keys:
        with suppress(ValueError):
            jwk = msgspec.convert(entry, _Ed25519)
            if len(raw := b64url_decode(jwk.x)) == crypto_sign_PUBLICKEYBYTES:
                key = PublicKey(raw, _seconds(jwk.nbf or 0), _seconds(jwk.exp or float("inf")))
                by_thumbprint[thumbprint({"crv": jwk.crv, "kty": jwk.kty, "x": b64url_encode(raw)})] = key
                if jwk.kid:
                    by_label[jwk.kid] = key
    return by_label | by_thumbprint


def _seconds(time: float) -> float:
    return time / 1000 if time > _SURELY_MILLISECONDS else time
