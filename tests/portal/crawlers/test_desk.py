import json
from datetime import timedelta
from uuid import uuid4

from django.contrib.sessions.backends.db import SessionStore

from apps.accounts.sessions import SECOND_FACTOR_AT
from apps.crawlers import keyring
from apps.crawlers.models import CrawlerClass, FleetToken
from tests.portal import world
from tests.portal.visitors import MARKUP, staff_member
from tests.support.clients import Fleet
from ucap.keys import PrivateKey, b64url_encode


def test_a_class_is_added_run_changed_and_stopped():
    administrator = staff_member("administrator")
    form = administrator.get("crawlers").follow("Add a class")
    issued = form.press("Add the class", name=" News ", purpose=MARKUP, covered="no").press("Issue a token")
    (secret,) = issued.all(".copyable code")
    fleet = Fleet(world.http_client(), secret)
    instance = fleet.instance()
    desk = administrator.get("crawlers")
    assert MARKUP in desk.text
    assert "news Not covered" in desk.text
    assert secret not in desk.response.text + world.dump_database()

    before = instance.sync()["conduct"]
    desk.follow("Change").press("Save")
    assert instance.sync()["conduct"] == before
    desk.follow("Change").press("Save", platforms="\r\nShop | *.A.example, b.example|2.5\r\n", backs_off=[])
    platforms = [{"name": "Shop", "domains": ["a.example", "b.example"], "delay_seconds": 2.5}]
    assert instance.sync()["conduct"] == before | {"platforms": platforms, "backs_off": False}

    key, revocation = keyring.get_current_key(), desk.follow("Revoke")
    assert "1 instance uses it" in revocation.text
    assert revocation.press("Revoke the token").errors
    revocation.press("Revoke the token", leaked="yes")
    assert fleet.post("/sync", {"instance": str(uuid4())}).status_code == 401
    assert keyring.get_current_key() != key


def test_bad_input_is_explained_and_kept(fleet):
    form = staff_member("administrator").get("crawlers/new")
    for values, cause in [
        ({"name": "Search"}, "exists"),
        ({"name": MARKUP}, "A class name"),
        ({"user_agent": "Other/1", "robots_token": "NewsBot"}, "must contain"),
        ({"robots_token": "News Bot"}, "Name in robots.txt: "),
        ({"host_delay_seconds": "nan"}, "Enter a number"),
        ({"host_delay_seconds": "-1"}, "from 0 to"),
        ({"platforms": "A | a.example | 1\nB b.example"}, "line 2"),
        ({"platforms": f"A | {MARKUP} | 1"}, "not a domain name"),
    ]:
        page = form.press("Add the class", **{"name": "news", "purpose": "Kept.", **values})
        assert cause in page.errors[0]
        assert "Kept." in page.all("textarea")
    assert CrawlerClass.objects.count() == 1


def test_keys_are_rotated_replaced_and_imported(fleet):
    fleet.instance()
    desk, key = staff_member("administrator").get("crawlers"), PrivateKey.generate()
    assert "Signs from" in desk.follow("Rotate").press("Rotate the key").text
    assert "already published" in desk.follow("Rotate").press("Rotate the key").errors[0]
    earlier = keyring.get_current_key().key_id
    assert earlier not in desk.follow("Replace").press("Replace the keys").text

    form = desk.follow("Import")
    assert "public key" in form.press("Import", files={"file": json.dumps(key.public_jwk).encode()}).errors[0]
    jwk = json.dumps(key.public_jwk | {"d": b64url_encode(key.seed)}).encode()
    assert form.press("Import", files={"file": jwk}, csrfmiddlewaretoken="").status == 403
    form.press("Import", files={"file": jwk}, at_once="on")
    assert keyring.get_current_key().key_id == key.key_id


def test_only_an_administrator_with_a_fresh_second_factor_changes_anything(fleet):
    lead, administrator, key = staff_member(), staff_member("administrator"), keyring.get_current_key()
    session = SessionStore(administrator.session_key)
    session[SECOND_FACTOR_AT] -= timedelta(hours=1).total_seconds()
    session.save()
    assert lead.get("crawlers").status == administrator.get("crawlers").status == 200
    token = FleetToken.objects.get()
    steps = ["new", "classes/search", "classes/search/token", f"tokens/{token.uuid}/revoke"]
    for step in [*steps, "keys/rotate", "keys/replace", "keys/import"]:
        assert lead.get(f"crawlers/{step}").status == lead.post(f"crawlers/{step}").status == 403
        assert "second-factor" in administrator.post(f"crawlers/{step}", leaked="yes").path
    assert list(FleetToken.objects.filter(revoked_at=None)) == [token]
    assert list(keyring.list_published_keys()) == [key]
