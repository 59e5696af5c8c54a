"""Keys, and our signatures as an independent implementation of RFC 9421 sees them."""

import hashlib
import time
from base64 import b64encode
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from http_message_signatures import HTTPMessageSigner, HTTPMessageVerifier, InvalidSignature, algorithms
from http_message_signatures.resolvers import MappingKeyResolver

from ucap import Verifier
from ucap.documents import DIRECTORY_TAG, sign_document
from ucap.keys import PrivateKey, b64url_decode, b64url_encode
from ucap.signer import Signer
from ucap.wire import AgentForm, Identity

KEY = PrivateKey.generate()
OPERATOR, URL = "https://bots.example.net", "https://example.org:8443/a%40b?q=1"
ID = "550e8400-e29b-41d4-a716-446655440000"
AGENT = {AgentForm.DICTIONARY: '"signature-agent";key="sig1"', AgentForm.STRING: '"signature-agent"'}
COVERED = ['"@method"', '"@authority"', '"@target-uri"', '"crawler-request-id"']


def peer(role, key=KEY):
    private = Ed25519PrivateKey.from_private_bytes(key.seed)
    keys = MappingKeyResolver(
        public_keys={key.key_id: private.public_key()}, private_keys={key.key_id: private}
    )
    return role(signature_algorithm=algorithms.ED25519, key_resolver=keys)


@pytest.mark.requirement("SIG-3")
@pytest.mark.parametrize("form", AgentForm)
def test_the_peer_verifies_our_requests(form):
    now = int(time.time())
    headers = Signer(KEY, OPERATOR, form).sign("GET", URL, ID, now, now + 60)
    assert headers["Signature-Agent"].startswith('"' if form is AgentForm.STRING else "sig1=")
    request = SimpleNamespace(method="GET", url=URL, headers=headers)
    (result,) = peer(HTTPMessageVerifier).verify(request, expect_tag="web-bot-auth")
    assert list(result.covered_components) == [*COVERED, AGENT[form], '"@signature-params"']
    request.url += "1"
    with pytest.raises(InvalidSignature):
        peer(HTTPMessageVerifier).verify(request, expect_tag="web-bot-auth")


@pytest.mark.parametrize("form", AgentForm)
def test_we_verify_the_peers_requests(form):
    agent = f'"{OPERATOR}"' if form is AgentForm.STRING else f'sig1="{OPERATOR}"'
    request = SimpleNamespace(
        method="GET", url=URL, headers={"Signature-Agent": agent, "Crawler-Request-ID": ID}
    )
    peer(HTTPMessageSigner).sign(
        request,
        key_id=KEY.key_id,
        tag="web-bot-auth",
        expires=datetime.now(UTC) + timedelta(minutes=1),
        covered_component_ids=[*COVERED, AGENT[form]],
    )
    verifier = Verifier(directories={OPERATOR: {"keys": [KEY.public_jwk]}})
    assert verifier.verify("GET", URL, request.headers).request_uuid == ID


def test_the_peer_verifies_a_document_with_each_key():
    body, keys, now = b'{"keys": []}', [KEY, PrivateKey.generate()], int(time.time())
    headers = sign_document(
        body, keys, authority="bots.example.net", tag=DIRECTORY_TAG, created=now, expires=now + 60
    )
    assert headers["Content-Digest"] == f"sha-256=:{b64encode(hashlib.sha256(body).digest()).decode()}:"
    request = SimpleNamespace(method="GET", url=f"{OPERATOR}/", headers={})
    response = SimpleNamespace(status_code=200, url=request.url, headers=headers, request=request)
    for label, key in zip(("sig1", "sig2"), keys, strict=True):
        (result,) = peer(HTTPMessageVerifier, key).verify(
            response, expect_label=label, expect_tag=DIRECTORY_TAG
        )
        assert list(result.covered_components)[:2] == ['"@authority";req', '"content-digest"']
    request.url = response.url = "https://other.example/"
    with pytest.raises(InvalidSignature):
        peer(HTTPMessageVerifier).verify(response, expect_label="sig1", expect_tag=DIRECTORY_TAG)


def test_the_key_of_rfc_8037_has_the_thumbprint_printed_there():
    key = PrivateKey(b64url_decode("nWGxne_9WmC6hEr0kuwsxERJxWl7MmkZcDusAxyuf2A"))
    assert key.public_jwk["x"] == "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"
    assert key.key_id == key.public_jwk["kid"] == "kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k"


def test_base64url_round_trips_at_every_length():
    for data in (b"\xfb\xff\xfe\x00"[:length] for length in range(5)):
        assert b64url_decode(b64url_encode(data)) == data


def test_a_seed_of_the_wrong_size_is_refused():
    with pytest.raises(ValueError, match="32 bytes"):
        PrivateKey(bytes(64))


def test_an_identity_does_not_print_its_key():
    assert "secret" not in repr(Identity(OPERATOR, AgentForm.STRING, "secret"))
