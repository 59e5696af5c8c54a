"""Reads an operator's existing private key."""

from typing import Any

import msgspec
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from apps.core.problems import Problem
from ucap.keys import PrivateKey, b64url_decode

# A PEM key with a chain of certificates is a few kilobytes.
MAX_KEY_FILE_BYTES = 64 * 1024


def read_private_key(content: bytes) -> PrivateKey:
    """Parse an Ed25519 private key in PEM or JWK form, or raise a Problem that says what is wrong."""
    if len(content) > MAX_KEY_FILE_BYTES:
        raise Problem(f"The file is larger than {MAX_KEY_FILE_BYTES} bytes, so it is not a key.")
    try:
        text = content.decode("utf-8-sig").strip()
    except UnicodeDecodeError:
        raise Problem("The file is not UTF-8 text. Save the key as PEM or JWK, in UTF-8.") from None
    return _from_pem(text) if "-----BEGIN" in text else _from_jwk(text)


def _from_pem(text: str) -> PrivateKey:
    try:
        key = load_pem_private_key(
            "\n".join(line.strip() for line in text.splitlines() if line.strip()).encode(), None
        )
    except TypeError:
        raise Problem("The key has a passphrase. Remove it with `openssl pkey -in FILE -out COPY`.") from None
    except (ValueError, UnsupportedAlgorithm):
        raise Problem("The file holds no readable PEM block that starts BEGIN PRIVATE KEY.") from None
    if not isinstance(key, Ed25519PrivateKey):
        raise Problem("The key is not an Ed25519 key.")
    return PrivateKey(key.private_bytes_raw())


def _from_jwk(text: str) -> PrivateKey:
    try:
        jwk: Any = msgspec.json.decode(text, type=dict)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Problem(f"The file is neither PEM nor a JWK: {error}") from None
    if isinstance(keys := jwk.get("keys"), list):
        if len(keys) != 1:
            raise Problem(f"The key set has {len(keys)} keys. Save the one to import in a file of its own.")
        jwk = keys[0]
    if not isinstance(jwk, dict) or (jwk.get("kty"), jwk.get("crv")) != ("OKP", "Ed25519"):
        raise Problem('The JWK is not an Ed25519 key: it needs "kty": "OKP" and "crv": "Ed25519".')
    if "d" not in jwk:
        raise Problem('The JWK is a public key: it has no "d".')
    try:
        key = PrivateKey(b64url_decode(jwk["d"]))
        matches = "x" not in jwk or b64url_decode(jwk["x"]) == b64url_decode(key.public_jwk["x"])
    except (TypeError, ValueError):
        raise Problem('The JWK\'s "d" and "x" must each be 32 bytes in base64url.') from None
    if not matches:
        raise Problem('The JWK\'s "x" is not the public half of its "d".')
    return key
