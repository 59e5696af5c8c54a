"""Holds the examples of the fleet protocol and of crawler classes in the manual to the portal."""

import base64
import hashlib
import json
import re
import shlex
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.utils import timezone

from tests.portal import world
from tests.support.clients import Fleet, ok, refused
from ucap.keys import PrivateKey, b64url_decode, b64url_encode
from ucap.signer import Signer
from ucap.urls import parse_target
from ucap.wire import AgentForm

DOCS = Path(__file__).parents[3] / "docs"
PROTOCOL = (DOCS / "crawlers/fleet-protocol.md").read_text()


def blocks(language, page=PROTOCOL):
    return re.findall(rf"```{language}\n(.*?)\n```", page, re.DOTALL)


def call(fleet, example):
    head, _, body = example.partition("\n\n")
    start, *fields = head.splitlines()
    method, path = start.split()
    body = body.replace("2027-01-01T00:00:00Z", timezone.now().isoformat())
    headers = dict(field.split(": ") for field in fields)
    return fleet.request(method, path.removeprefix(fleet.base), headers=headers, content=body)


def without_what_varies(reply):
    for holder, name in [(reply, "cursor"), (reply, "now"), (reply["identity"], "private_key")]:
        assert isinstance(holder.pop(name), str)
    assert isinstance(reply["changes"][0].pop("policy"), int)
    return reply


def test_the_calls_get_the_answers_shown(owner):
    options = ["--no-platforms", "--platform", "Shopify", "myshopify.com", "1"]
    fleet = Fleet(
        world.http_client(), world.run_command("crawler", "add", "search", *options).splitlines()[-1]
    )
    owner.exclude("/private")
    (sync, records, release), (synced, ingested) = blocks("http"), map(json.loads, blocks("json"))
    assert without_what_varies(ok(call(fleet, sync))) == without_what_varies(synced)
    assert ok(call(fleet, records)) == ingested
    assert ok(owner.get("/requests/550e8400-e29b-41d4-a716-446655440000"))["verified"]
    ok(call(fleet, release), 204)
    refused(call(fleet, sync), 409, "instance_released")


@pytest.mark.parametrize("form", AgentForm)
def test_signing_as_described_gives_what_the_sdk_sends(form):
    base, headers = blocks("text")
    seed = b64url_decode(json.loads(blocks("json")[0])["identity"]["private_key"])
    key, shown = Ed25519PrivateKey.from_private_bytes(seed), dict(re.findall(r"(.+?): (.*)", headers))
    jwk = f'{{"crv":"Ed25519","kty":"OKP","x":"{b64url_encode(key.public_key().public_bytes_raw())}"}}'
    assert f'keyid="{b64url_encode(hashlib.sha256(jwk.encode()).digest())}"' in base
    if form == AgentForm.DICTIONARY:
        keyed = ('"signature-agent"', '"signature-agent";key="sig1"')
        base = base.replace(*keyed)
        shown = {name: value.replace(*keyed) for name, value in shown.items() if name != "Signature"}
        shown["Signature-Agent"] = f"sig1={shown['Signature-Agent']}"
    sent = Signer(PrivateKey(seed), "https://bots.example.net", form).sign(
        "GET", "https://example.org/a%40b?q=1", shown["Crawler-Request-ID"], 1798761600, 1798761660
    )
    assert sent["Signature"] == f"sig1=:{base64.b64encode(key.sign(base.encode())).decode()}:"
    assert shown.items() <= sent.items()


def test_urls_are_normalised_as_shown():
    rows = re.findall(r"(?im)^\| `(http.+?)` \| `(.+?)` \| `(.*?)` \|$", PROTOCOL)
    assert len(rows) == 4
    for url, origin, path in rows:
        assert (parse_target(url).origin, parse_target(url).path) == (origin, path)


def test_the_commands_run():
    lines = "\n".join(blocks("sh", (DOCS / "operators/crawler-classes.md").read_text())).splitlines()
    printed = [world.run_command(*shlex.split(line.removeprefix("ucap-portal "))) for line in lines]
    for expected in ("Builds the index", "Public pages", "host delay: 2 s", "myshopify.com,shopify.com 4 s"):
        assert expected in printed[-1]
