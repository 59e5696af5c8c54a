from datetime import timedelta
from uuid import uuid4

import pytest
from django.core.management import CommandError

from apps.core.audit import SYSTEM
from apps.crawlers import keyring, tasks
from apps.crawlers.models import FleetToken, SigningKey
from tests.portal import world
from ucap.keys import PrivateKey, b64url_decode


def directory():
    return {
        key["kid"]
        for key in world.http_client().get("/.well-known/http-message-signatures-directory").json()["keys"]
    }


def signing(instance):
    return PrivateKey(b64url_decode(instance.sync()["identity"]["private_key"])).key_id


def test_no_cached_directory_rejects_a_signature_during_scheduled_rotation(clock, fleet):
    instance, seen = fleet.instance(), []
    clock.advance(days=86)
    for _ in range(28):
        clock.advance(hours=6)
        world.run_job(tasks.rotate_and_erase_keys)
        seen.append((clock.now, directory(), signing(instance)))

    for signed_at, _, key in seen:
        # Fetched up to a day before the request, or while a crawler with an old lease could still send it.
        window = (signed_at - timedelta(days=1), signed_at + timedelta(hours=6))
        assert all(key in keys for fetched_at, keys, _ in seen if window[0] <= fetched_at <= window[1])
    old, new = seen[0][2], seen[-1][2]
    assert old != new
    assert directory() == {new}
    assert SigningKey.objects.get(pk=old).seed == b""


def test_an_imported_key_is_rotated_only_when_asked(clock, fleet):
    imported = keyring.import_key(SYSTEM, PrivateKey.generate()).key_id
    instance = fleet.instance()
    clock.advance(days=400)
    world.run_job(tasks.rotate_and_erase_keys)
    assert directory() == {imported}

    assert "signs from" in world.run_command("key", "rotate")
    with pytest.raises(CommandError, match="already published"):
        world.run_command("key", "rotate")
    assert signing(instance) == imported
    clock.advance(days=2)
    assert signing(instance) != imported


def test_an_import_during_a_rotation_leaves_no_time_without_a_key(clock, fleet):
    instance = fleet.instance()
    world.run_command("key", "rotate")
    imported = keyring.import_key(SYSTEM, PrivateKey.generate()).key_id
    for _ in range(5):
        assert signing(instance) in directory()
        clock.advance(hours=20)
    assert directory() == {imported}


def test_an_emergency_replacement_withdraws_every_key_at_once(fleet):
    instance = fleet.instance()
    world.run_command("key", "rotate")
    leaked = directory()
    world.run_command("key", "replace")
    assert directory() == {signing(instance)}
    assert len(leaked - directory()) == 2


def test_a_sync_that_races_a_revocation_does_not_get_the_new_key(fleet, monkeypatch):
    hand_out_key = keyring.issue_current_key

    def revoke_first():
        world.run_command("crawler", "revoke", str(FleetToken.objects.get().uuid))
        return hand_out_key()

    monkeypatch.setattr(keyring, "issue_current_key", revoke_first)
    assert fleet.post("/sync", {"instance": str(uuid4())}).status_code == 401
