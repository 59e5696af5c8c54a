import base64
import hashlib
import time
from datetime import datetime
from uuid import uuid4

import http_sf
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from django.test import override_settings

from apps.core.audit import SYSTEM
from apps.crawlers import keyring, tasks
from apps.crawlers.models import Instance
from tests.portal import world
from tests.support.clients import ok
from ucap.keys import PrivateKey, b64url_decode

DIRECTORY = "/.well-known/http-message-signatures-directory"


def metadata():
    return ok(world.http_client().get("/.well-known/ucap"))


@pytest.mark.requirement("DIS-1", "DIS-6")
@pytest.mark.parametrize("host", ["bots.example.net", "verify.bots.example.net"])
@pytest.mark.parametrize(
    ("path", "tag"),
    [(DIRECTORY, "http-message-signatures-directory"), ("/.well-known/ucap", "ucap-metadata")],
)
def test_each_key_signs_each_document_for_the_operators_authority(host, path, tag):
    keyring.issue_current_key()
    keyring.import_key(SYSTEM, PrivateKey.generate())
    browser = world.http_client(base_url=f"https://{host}")
    keys = {key["kid"]: key for key in browser.get(DIRECTORY).json()["keys"]}
    response = browser.get(path)
    digest = f"sha-256=:{base64.b64encode(hashlib.sha256(response.content).digest()).decode()}:"
    assert response.headers["Content-Digest"] == digest
    assert "max-age=" in response.headers["Cache-Control"]

    signatures = http_sf.parse(response.headers["Signature"].encode(), tltype="dictionary")
    assert len(keys) == len(signatures) == 2
    for label, member in http_sf.parse(
        response.headers["Signature-Input"].encode(), tltype="dictionary"
    ).items():
        parameters = member[1]
        assert parameters["tag"] == tag
        assert parameters["created"] <= time.time() < parameters["expires"]
        base = f'"@authority";req: bots.example.net\n"content-digest": {digest}\n"@signature-params": '
        key = keys.pop(parameters["keyid"])
        assert "d" not in key
        public = Ed25519PublicKey.from_public_bytes(b64url_decode(key["x"]))
        public.verify(signatures[label][0], (base + http_sf.ser([member])).encode())


@pytest.mark.requirement("REC-2", "EXC-4", "EXC-10", "ABU-9", "EXC-12", "SIG-8")
def test_the_promises_come_from_the_configuration(fleet):
    world.add_fleet("agent", covered=False)
    configured = {"UCAP_RETENTION_DAYS": 7, "UCAP_LEASE_SECONDS": 60, "UCAP_FIRST_RESPONSE_HOURS": 4}
    with override_settings(
        **configured, UCAP_CONTACT_EMAIL="desk@example.net", UCAP_OPERATOR_NAME="<b>Bots</b>"
    ):
        published, page = metadata(), world.http_client().get("/", follow_redirects=True)
    assert published["retention_days"] == 7
    assert published["records"]["may_be_missing_when"]
    assert published["exclusions"]["not_covered"] == ["agent"]
    assert published["exclusions"]["propagation_delay"]["max_seconds"] == 60
    assert "queued" in published["exclusions"]["propagation_delay"]["queued_requests"]
    assert published["service_levels"]["first_response_hours"] == 4
    assert published["escalation_contact"] == "mailto:desk@example.net"
    for words in (
        "7 days",
        "within 1 minute at most",
        "4 hours",
        "desk@example.net",
        "&lt;b&gt;Bots",
        "neither robots.txt",
    ):
        assert words in page.text
    assert "Anyone can copy a request id" in page.text
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]


@pytest.mark.requirement("REC-2")
def test_a_lost_instance_is_published_as_a_gap_until_it_returns(owner, fleet):
    def may_be_missing(at):
        return owner.check({"request_uuid": str(uuid4()), "timestamp": at.isoformat()})[0][
            "records_may_be_missing"
        ]

    tidy, lost, backlog = fleet.instance(), fleet.instance(), world.ago(hours=3)
    fleet.delete(f"/instances/{tidy.uuid}")
    assert metadata()["records"]["may_be_missing_during"] == []
    lost.sync(unshipped_since=backlog.isoformat())

    ended = world.ago(hours=1)
    Instance.objects.update(last_sync_at=world.ago(hours=2), lease_expires_at=ended)
    (gap,) = metadata()["records"]["may_be_missing_during"]
    assert [datetime.fromisoformat(gap[edge]) for edge in ("since", "until")] == [backlog, ended]
    assert may_be_missing(world.ago(minutes=150))
    assert not may_be_missing(world.ago(hours=4))

    lost.sync()
    assert metadata()["records"]["may_be_missing_during"] == []
    ok(fleet.delete(f"/instances/{lost.uuid}", params={"unshipped_since": backlog.isoformat()}), 204)
    assert may_be_missing(world.ago(minutes=150))


def test_old_instances_are_forgotten_but_their_gaps_are_not(fleet):
    for start, end in [(100, 90), (95, 70), (80, 75), (60, 50), (3, 2), (2.5, 1), (900, 800)]:
        lost = Instance.objects.filter(uuid=fleet.instance().uuid)
        lost.update(last_sync_at=world.ago(hours=start), lease_expires_at=world.ago(hours=end))
    before = metadata()["records"]["may_be_missing_during"]
    tasks.delete_expired_instances()
    assert metadata()["records"]["may_be_missing_during"] == before[1:]
    assert (len(before), Instance.objects.count()) == (4, 4)


def test_the_openapi_description_is_valid(tmp_path):
    world.run_command("spectacular", "--validate", "--fail-on-warn", "--file", str(tmp_path / "schema"))
    assert "/ucap/v1/abuse-reports" in (tmp_path / "schema").read_text()
