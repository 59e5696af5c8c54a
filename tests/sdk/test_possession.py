import time

import pytest
import requests
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from http_message_signatures import HTTPMessageSigner, HTTPSignatureKeyResolver, algorithms

from ucap.keys import PrivateKey
from ucap.possession import PossessionError, check_call, read_public_key, sign_call

KEY = PrivateKey(bytes(range(32)))
JWK = read_public_key(KEY.public_jwk)
URL = "https://portal.example/ucap/v1/exclusions?a=%40"
HEADERS = {"Authorization": "Bearer secret", "Idempotency-Key": "one"}


def call(key=KEY, headers=HEADERS, body=b"{}"):
    signed = headers | sign_call(key, "POST", URL, headers, body)
    return {"jwk": JWK, "method": "POST", "url": URL, "headers": signed, "body": body, "now": time.time()}


@pytest.mark.parametrize("body", [b"", b"{}"])
def test_each_signed_call_passes_with_its_own_nonce(body):
    assert check_call(**call(body=body)) != check_call(**call(body=body))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"method": "DELETE"}, "does not match"),
        ({"url": URL + "1"}, "does not match"),
        ({"body": b"[]"}, "Content-Digest"),
        ({"body": b""}, "Content-Digest"),
        ({"now": 0}, "check your clock"),
        ({"now": 2**33}, "check your clock"),
        ({"headers": HEADERS}, "bound to a key"),
        ({"headers": {"Signature-Input": "("}}, "not a structured"),
        ({"jwk": read_public_key(PrivateKey(bytes(32)).public_jwk)}, "whose keyid is"),
    ],
)
def test_a_changed_call_is_refused(change, message):
    with pytest.raises(PossessionError, match=message):
        check_call(**call() | change)


def test_what_was_added_after_signing_is_refused():
    bare = call(headers={"Authorization": "Bearer secret"}, body=b"")
    with pytest.raises(PossessionError, match="cover idempotency-key, content-digest"):
        check_call(**bare | {"headers": bare["headers"] | HEADERS, "body": b"{}"})
    with pytest.raises(PossessionError, match="does not match"):
        check_call(**bare | {"headers": bare["headers"] | {"Authorization": "Bearer other"}})


def test_another_signer_may_choose_label_order_and_more_components():
    class Keys(HTTPSignatureKeyResolver):
        def resolve_private_key(self, key_id):
            return Ed25519PrivateKey.from_private_bytes(KEY.seed)

    request = requests.Request("GET", URL, headers=HEADERS).prepare()
    HTTPMessageSigner(signature_algorithm=algorithms.ED25519, key_resolver=Keys()).sign(
        request,
        key_id=KEY.key_id,
        label="mine",
        tag="ucap-token",
        nonce="n1",
        covered_component_ids=("idempotency-key", "authorization", "@authority", "@target-uri", "@method"),
    )
    assert check_call(JWK, "GET", URL, request.headers, b"", time.time()) == "n1"


@pytest.mark.parametrize(
    "jwk", [None, "x", JWK | {"d": "AA"}, JWK | {"x": "AA"}, JWK | {"crv": "X25519"}, {"x": JWK["x"]}]
)
def test_only_a_public_ed25519_key_can_be_bound(jwk):
    with pytest.raises(ValueError, match=r"private key|Give an Ed25519 JWK"):
        read_public_key(jwk)
