"""Ed25519 signing keys and their JWK form."""

import base64
import hashlib
import json
import secrets
from collections.abc import Mapping

from nacl.signing import SigningKey

SEED_BYTES = 32


class PrivateKey:
    """An Ed25519 signing key. Its `key_id` is the thumbprint of its public JWK."""

    def __init__(self, seed: bytes) -> None:
        if len(seed) != SEED_BYTES:
            raise ValueError(f"An Ed25519 private key has {SEED_BYTES} bytes.")
        self.seed = seed
        self._key = SigningKey(seed)
        members = {"crv": "Ed25519", "kty": "OKP", "x": b64url_encode(bytes(self._key.verify_key))}
        self.key_id = thumbprint(members)
        self.public_jwk = {**members, "kid": self.key_id, "use": "sig"}

    @classmethod
    def generate(cls) -> "PrivateKey":
        return cls(secrets.token_bytes(SEED_BYTES))

    def sign(self, message: bytes) -> bytes:
        return self._key.sign(message).signature


def thumbprint(required_members: Mapping[str, str]) -> str:
    """Return the RFC 7638 thumbprint of a JWK, given only the members that its key type requires."""
    canonical = json.dumps(dict(required_members), sort_keys=True, separators=(",", ":"))
    return b64url_encode(hashlib.sha256(canonical.encode()).digest())


def b64url_encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def b64url_decode(text: str) -> bytes:
    return base64.urlsafe_b64decode(text + "==")
