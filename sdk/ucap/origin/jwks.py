"""Reads the usable keys of a JSON Web Key Set."""

from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any, ClassVar, Literal

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.hashes import SHA512
from nacl.exceptions import CryptoError
from nacl.signing import VerifyKey

from ucap.keys import b64url_decode, b64url_encode, thumbprint

# Smaller keys can be broken. Larger keys or exponents would let an attacker make each check slow.
RSA_BITS = range(2048, 8193)
MAX_RSA_EXPONENT = 2**32

# Keys whose private halves are printed in standards, by thumbprint.
_TEST_KEYS = {
    "poqkLGiymh_W0uP6PZFw-dvez3QJT5SolqXBCW38r0U",  # RFC 9421, test-key-ed25519
    "oD0HwocPBSfpNy5W3bpJeyFGY_IQ_YpqxSjQ3Yd-CLA",  # RFC 9421, test-key-rsa-pss
    "BHj8s0GPnMEQtkaULIM-PLgEhLBbuGUQ1vMxmBWZzEo",  # RFC 9421, test-key-rsa
    "kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k",  # RFC 8037 and RFC 8032
}

# No real time in seconds is this large, and one live directory gives milliseconds.
MILLISECONDS_THRESHOLD = 1e11


class _KeySet(msgspec.Struct):
    keys: list[Any]


class _Jwk(msgspec.Struct, tag_field="kty", kw_only=True):
    kid: str | None = None
    use: Literal["sig"] | None = None
    nbf: float | None = None
    exp: float | None = None


class _Okp(_Jwk, tag="OKP"):
    crv: Literal["Ed25519"]
    x: str


class _Rsa(_Jwk, tag="RSA"):
    n: str
    e: str


class PublicKey(ABC):
    algorithm: ClassVar[str]

    def __init__(self, jwk: _Jwk, required_members: dict[str, str]) -> None:
        self.thumbprint = thumbprint(required_members)
        self.label = jwk.kid
        self.is_test_key = self.thumbprint in _TEST_KEYS
        self._not_before = _seconds(jwk.nbf or 0)
        self._not_after = _seconds(jwk.exp or float("inf"))

    def is_current(self, now: float, skew: float = 0) -> bool:
        """Return whether `now` is between the key's `nbf` and `exp`."""
        return self._not_before - skew <= now <= self._not_after + skew

    @abstractmethod
    def is_valid_signature(self, signature: bytes, message: bytes) -> bool: ...


class Ed25519Key(PublicKey):
    algorithm = "ed25519"

    def __init__(self, jwk: _Okp) -> None:
        self.raw = b64url_decode(jwk.x)
        self._key = VerifyKey(self.raw)  # Raises a ValueError for the wrong length.
        super().__init__(jwk, {"crv": jwk.crv, "kty": "OKP", "x": b64url_encode(self.raw)})

    def is_valid_signature(self, signature: bytes, message: bytes) -> bool:
        try:
            self._key.verify(message, signature)
        except CryptoError:  # Also for a signature of the wrong length.
            return False
        return True


class RsaKey(PublicKey):
    algorithm = "rsa-pss-sha512"

    def __init__(self, jwk: _Rsa) -> None:
        n, e = b64url_decode(jwk.n).lstrip(b"\0"), b64url_decode(jwk.e).lstrip(b"\0")
        modulus, exponent = int.from_bytes(n), int.from_bytes(e)
        if modulus.bit_length() not in RSA_BITS or exponent > MAX_RSA_EXPONENT:
            raise ValueError("Not an RSA key of an accepted size.")
        self._key = rsa.RSAPublicNumbers(exponent, modulus).public_key()
        super().__init__(jwk, {"e": b64url_encode(e), "kty": "RSA", "n": b64url_encode(n)})

    def is_valid_signature(self, signature: bytes, message: bytes) -> bool:
        try:
            self._key.verify(signature, message, padding.PSS(padding.MGF1(SHA512()), 64), SHA512())
        except InvalidSignature:
            return False
        return True


ALGORITHMS = (Ed25519Key.algorithm, RsaKey.algorithm)


def read_keys(jwks: object) -> dict[str, PublicKey]:
    """Return the usable keys by thumbprint and by `kid`. Raises `ValueError` if this is no key set."""
    keys: list[PublicKey] = []
    for entry in msgspec.convert(jwks, _KeySet).keys:
        with suppress(ValueError):
            jwk = msgspec.convert(entry, _Okp | _Rsa)
            keys.append(Ed25519Key(jwk) if isinstance(jwk, _Okp) else RsaKey(jwk))
    return {key.label: key for key in keys if key.label} | {key.thumbprint: key for key in keys}


def read_ed25519(jwk: object) -> Ed25519Key:
    with suppress(ValueError):
        if isinstance(parsed := msgspec.convert(jwk, _Okp | _Rsa), _Okp):
            return Ed25519Key(parsed)
    raise ValueError('Give an Ed25519 JWK: "kty" is "OKP", "crv" is "Ed25519", "x" is 32 bytes in base64url.')


def _seconds(time: float) -> float:
    return time / 1000 if time > MILLISECONDS_THRESHOLD else time
