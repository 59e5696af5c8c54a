"""Ed25519 signing keys and their JWK form."""

import base64
import hashlib
import json
import secrets
from collections.abc import Mapping

from nacl.bindings import crypto_sign, crypto_sign_BYTES, crypto_sign_seed_keypair, crypto_sign_SEEDBYTES


class PrivateKey:
    def __init__(self, seed: bytes) -> None:
        if len(seed) != crypto_sign_SEEDBYTES:
            raise ValueError(f"An Ed25519 private key has {crypto_sign_SEEDBYTES} bytes.")
        self.seed = seed
        public, self._expanded = crypto_sign_seed_keypair(seed)
        members = {"crv": "Ed25519", "kty": "OKP", "x": b64url_encode(public)}
        self.key_id = thumbprint(members)
        self.public_jwk = {**members, "kid": self.key_id, "use": "sig"}

    @classmethod
    def generate(cls) -> "PrivateKey":
        return cls(secrets.token_bytes(crypto_sign_SEEDBYTES))

    def sign(self, message: bytes) -> bytes:
        return crypto_sign(message, self._expanded)[:crypto_sign_BYTES]


def thumbprint(required_members: Mapping[str, str]) -> str:
    """The RFC 7638 thumbprint of a JWK, given only the members that its key type requires."""
    canonical = json.dumps(dict(required_members), sort_keys=True, separators=(",", ":"))
    return b64url_encode(hashlib.sha256(canonical.encode()).digest())


def b64url_encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def b64url_decode(text: str) -> bytes:
    return base64.urlsafe_b64decode(text + "==")
