import json

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from django.core.management import CommandError
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.core.problems import Problem
from apps.crawlers.key_files import read_private_key
from apps.crawlers.models import FleetToken, SigningKey
from tests.portal import world
from tests.support.clients import Fleet, refused
from ucap.keys import PrivateKey, b64url_decode, b64url_encode

PRIVATE = ed25519.Ed25519PrivateKey.generate()
KEY = PrivateKey(PRIVATE.private_bytes_raw())
JWK = {**KEY.public_jwk, "d": b64url_encode(KEY.seed)}


def pem(key, encryption=None):
    encryption = encryption or serialization.NoEncryption()
    return key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption)


def published():
    directory = world.http_client().get("/.well-known/http-message-signatures-directory").json()
    return [key["kid"] for key in directory["keys"]]


def signing(fleet):
    return PrivateKey(b64url_decode(fleet.instance().sync()["identity"]["private_key"])).key_id


@pytest.fixture
def key_file(tmp_path):
    (tmp_path / "key").write_bytes(pem(PRIVATE))
    return str(tmp_path / "key")


@pytest.mark.parametrize(
    "content",
    [
        pem(PRIVATE),
        b"\xef\xbb\xbfOur key\r\n\r\n" + pem(PRIVATE).replace(b"\n", b" \r\n  "),
        json.dumps(JWK).encode(),
        b"\xef\xbb\xbf" + json.dumps({"keys": [JWK]}, indent=2).encode(),
    ],
)
def test_a_key_is_read_however_it_was_saved(content):
    assert read_private_key(content).key_id == KEY.key_id


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (pem(ec.generate_private_key(ec.SECP256R1())), "not an Ed25519"),
        (pem(PRIVATE, serialization.BestAvailableEncryption(b"word")), "passphrase"),
        (json.dumps(KEY.public_jwk).encode(), "public key"),
        (json.dumps({**JWK, "x": PrivateKey.generate().public_jwk["x"]}).encode(), "public half"),
        (json.dumps({**JWK, "d": "AAAA"}).encode(), "32 bytes"),
        (json.dumps({"keys": [JWK, JWK]}).encode(), "2 keys"),
        (pem(PRIVATE).decode().encode("utf-16"), "UTF-8"),
        (b"", "neither"),
        (b" " * 100_000, "larger"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_usable_key_names_the_cause(content, cause):
    with pytest.raises(Problem, match=cause):
        read_private_key(content)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.sampled_from([*JWK, "keys"]), st.none() | st.integers() | st.text() | st.lists(st.none()))
def test_a_damaged_jwk_gives_the_right_key_or_a_message(member, value):
    try:
        key = read_private_key(json.dumps({**JWK, member: value}).encode())
    except Problem:
        return
    assert key.key_id == KEY.key_id


def test_an_import_replaces_a_key_that_nobody_has_used(fleet, key_file):
    assert world.run_command("key", "import", key_file) == f"{KEY.key_id} imported, signs now"
    assert published() == [signing(fleet)] == [KEY.key_id]
    stored = world.dump_database()
    assert repr(KEY.seed)[2:-1] not in stored
    assert JWK["d"] not in stored


def test_an_import_into_a_working_fleet_is_published_before_it_signs(fleet, key_file):
    old = signing(fleet)
    world.run_command("key", "import", key_file)
    assert (published(), signing(fleet)) == ([KEY.key_id, old], old)
    SigningKey.objects.filter(imported=True).update(starts_at=world.ago())
    assert (published(), signing(fleet)) == ([KEY.key_id, old], KEY.key_id)


def test_revoking_a_leaked_token_replaces_the_key(fleet):
    old = signing(fleet)
    leaked = FleetToken.objects.get()
    fresh = Fleet(fleet.http, world.run_command("crawler", "token", "Search").split()[-1])
    assert str(leaked.uuid) in world.run_command("crawler", "list")
    world.run_command("crawler", "revoke", str(leaked.uuid))
    refused(fleet.ship(), 401, "unauthenticated")
    assert published() == [signing(fresh)] != [old]


def test_crawler_add_prints_a_token_for_that_class():
    token = world.run_command("crawler", "add", "Agent", "--signature-agent", "string").split("\n")[-1]
    identity = Fleet(world.http_client(), token).instance().sync()["identity"]
    assert (identity["signature_agent"], identity["operator"]) == ("string", "https://bots.example.net")
    assert token not in world.dump_database()
    for name, cause in [("agent", "exists"), ("all", "class name"), ("two words", "class name")]:
        with pytest.raises(CommandError, match=cause):
            world.run_command("crawler", "add", name)
