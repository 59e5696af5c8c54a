"""Other implementations' vectors and signatures."""

import json
import os
import subprocess
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from http_message_signatures import HTTPMessageSigner, algorithms
from http_message_signatures.resolvers import MappingKeyResolver

from ucap import Reason, Verifier
from ucap.keys import PrivateKey, b64url_encode
from ucap.origin.bot_signature import BotSignature
from ucap.origin.jwks import read_keys
from ucap.origin.message import Message
from ucap.signatures import UCAP_COMPONENTS
from ucap.signer import Signer
from ucap.wire import AgentForm

OPERATOR, URL = "https://signature-agent.test", "https://example.org:8443/a%40b?q=1"

needs_vectors = pytest.mark.skipif(
    "UCAP_SHARED_DIR" not in os.environ, reason="UCAP_SHARED_DIR names their folder"
)


def vectors(name):
    return json.loads(
        Path(os.environ["UCAP_SHARED_DIR"], f"vectors/web-bot-auth/web_bot_auth_{name}.json").read_text()
    )


@needs_vectors
@pytest.mark.parametrize("version", ["v1", "v2"])
def test_cloudflares_signature_vectors(version):
    results = []
    for vector in vectors(f"architecture_{version}"):
        url, key_set = vector["target_url"], {"keys": [vector["key"]]}
        headers = {
            name.replace("_", "-"): value for name, value in vector.items() if name.startswith("signature")
        }
        verifier = Verifier(directories={OPERATOR: key_set}, clock=lambda at=vector["created_ms"]: at / 1000)
        results.append(verifier.verify("GET", url, headers))
        # Those without an agent can be attributed to no one, but their signatures are right too.
        signature = BotSignature(Message("GET", url, headers), vector["label"])
        key = read_keys(key_set)[signature.key_id]
        assert key.is_valid_signature(signature.value, signature.base())
        assert not key.is_valid_signature(signature.value, signature.base() + b" ")
        assert key.is_test_key
    # RSA without an agent and with one, then the same for Ed25519.
    assert [result.operator or result.reason for result in results] == [Reason.NO_AGENT, OPERATOR] * 2


@needs_vectors
def test_cloudflares_agent_vectors():
    read = []
    for vector in vectors("signature_agent_v1"):
        (entry,) = vector["entries"]
        member = f'"signature-agent";key="{entry["label"]}"'
        headers = {
            "Signature-Agent": vector["header"],
            "Signature-Input": f's=("@authority" {member});created=1;expires=2;keyid="k"',
            "Signature": "s=::",
        }
        agent = BotSignature(Message("GET", URL, headers), "s").agent()
        assert (agent.operator, agent.type) == (entry["uri"], entry["type"])
        read.append(agent.type)
    assert read == ["directory", "jwks_uri", "cimd"]


@pytest.mark.parametrize(("bits", "reason"), [(2048, None), (1024, Reason.UNKNOWN_KEY)])
def test_we_verify_the_python_peers_rsa_signatures_if_the_key_is_strong(bits, reason):
    key = rsa.generate_private_key(65537, bits)
    jwk = {
        "kty": "RSA",
        "kid": "k",
        "e": "AQAB",
        "n": b64url_encode(key.public_key().public_numbers().n.to_bytes(256)),
    }
    if bits < 2048:  # too short even to sign with
        key = rsa.generate_private_key(65537, 2048)
    request = SimpleNamespace(method="GET", url=URL, headers={"Signature-Agent": f'a="{OPERATOR}"'})
    keys = MappingKeyResolver(public_keys={}, private_keys={"k": key})
    HTTPMessageSigner(signature_algorithm=algorithms.RSA_PSS_SHA512, key_resolver=keys).sign(
        request,
        key_id="k",
        tag="web-bot-auth",
        expires=datetime.now(UTC) + timedelta(minutes=1),
        covered_component_ids=['"@authority"', '"signature-agent";key="a"'],
    )
    assert (
        Verifier(directories={OPERATOR: {"keys": [jwk]}}).verify("GET", URL, request.headers).reason is reason
    )


NODE_SCRIPT = """
import { signatureHeaders, verify } from "web-bot-auth";
import { signerFromJWK, verifierFromJWK } from "web-bot-auth/crypto";

const { url, jwk, d, ours, unsigned, components } = JSON.parse(process.argv[1]);
const verifier = await verifierFromJWK(jwk);
const passes = (url) => verify(new Request(url, { headers: ours }), verifier).then(() => true, () => false);
const options = { created: new Date(), expires: new Date(Date.now() + 60000) };
const signer = await signerFromJWK({ ...jwk, d });
const request = new Request(url, { headers: unsigned });
const sign = (more) => signatureHeaders(request, signer, { ...options, ...more });
const theirs = [await sign({}), await sign({ components })];
console.log(JSON.stringify({ passes: [await passes(url), await passes(url + "1")], theirs }));
"""


@pytest.mark.full
def test_the_npm_peer_and_we_verify_each_other(tmp_path):
    install = ["npm", "install", "--ignore-scripts", "--no-audit", "--prefix", tmp_path, "web-bot-auth@0.1.3"]
    subprocess.run(install, check=True, capture_output=True)
    key, now, request_id = PrivateKey.generate(), int(time.time()), str(uuid4())
    unsigned = {"Signature-Agent": f'"{OPERATOR}"', "Crawler-Request-ID": request_id}
    given = {
        "url": URL,
        "jwk": key.public_jwk,
        "d": b64url_encode(key.seed),
        "ours": Signer(key, OPERATOR, AgentForm.STRING).sign("GET", URL, request_id, now, now + 60),
        "unsigned": unsigned,
        "components": [*UCAP_COMPONENTS, "signature-agent"],
    }
    node = ["node", "--input-type=module", "--eval", NODE_SCRIPT, json.dumps(given)]
    answer = json.loads(subprocess.check_output(node, cwd=tmp_path))
    assert answer["passes"] == [True, False]
    verifier = Verifier(directories={OPERATOR: {"keys": [key.public_jwk]}})
    results = [verifier.verify("GET", URL, unsigned | headers) for headers in answer["theirs"]]
    assert [(result.operator, result.request_uuid) for result in results] == [
        (OPERATOR, None),
        (OPERATOR, request_id),
    ]
