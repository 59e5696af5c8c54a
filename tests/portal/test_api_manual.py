"""Runs the API manual's commands, in order, with a shell and curl, against a portal on loopback."""

import json
import os
import subprocess

import pytest
from django.conf import settings
from django.urls import resolve

from apps.core.models import AuditEntry
from tests.portal import chromium, world
from tests.portal.routing import all_routes
from tests.portal.visitors import member_of
from tests.support.clients import Applicant, Site, enroll, ok, publish
from tests.support.examples import code_blocks
from tests.support.waiting import eventually


class Reader:
    """Follows the page: keeps the ids from each answer, and does what the text asks between commands."""

    def __init__(self, url, request):
        self.shell = {"PATH": os.environ["PATH"], "API": f"{url}/ucap/v1"}
        self.function, self.fixture = "", request.getfixturevalue

    def follow(self, line):
        if line.startswith("call()"):
            self.function = line
        elif not line.startswith("API="):
            self.prepare(line)
            self.note(line, self.run(line))

    def run(self, line):
        script = f'curl() {{ command curl -q --silent --fail-with-body "$@"; }}\n{self.function}\n{line}'
        done = subprocess.run(["bash", "-uc", script], env=self.shell, capture_output=True, text=True)
        assert not done.returncode, f"{line}\n{done.stdout}{done.stderr}"
        return json.loads(done.stdout or "{}")

    def note(self, line, answer):
        assert answer.get("results") != [], f"{line} found nothing"
        for thing in (answer, *answer.get("results", ())[:1], *answer.get("attachments", ())):
            self.shell |= {
                name.upper(): value for name, value in thing.items() if name.endswith("_uuid") and value
            }
        if "enrollment_secret" in answer:
            self.shell |= {
                "AUTHORIZATION": answer["authorization_uuid"],
                "SECRET": answer["enrollment_secret"],
            }
            publish(self.fixture("dns"), answer["challenge"])
        elif "$AUTHORIZATION " in line:
            eventually(lambda: self.run(line)["status"] == "valid", interval=0.1)
        elif "$AUTHORIZATION/token" in line:
            self.shell["TOKEN"] = answer["access_token"]
            for name in ("REQUEST", "ANOTHER_REQUEST"):
                self.shell[name] = self.fixture("fleet").crawl("https://example.org/shop/hats")
        elif "/requests/verify" in line:
            assert answer["results"][0]["result"] == "verified"

    def prepare(self, line):
        stranger, dns = self.fixture("stranger"), self.fixture("dns")
        site = Site(stranger.http, self.shell.get("TOKEN"))
        if "/appeal" in line:
            ok(
                self.fixture("staff").post(
                    f"/cases/{self.shell['REPORT_UUID']}/status", {"status": "resolved"}
                )
            )
        elif "$CODE" in line:
            mail = self.fixture("mailbox").wait_for("admin@example.org", "Your code").get_content()
            self.shell["CODE"] = mail.partition("Code: ")[2].split()[0]
        elif line == "call /members":
            site.claim_uuid = site.list_all("/origins")[0]["origin_uuid"]
            member_of(site, "member")
        elif line == "call /disputes/$DISPUTE_UUID":
            shop = enroll(site, dns, "https://shop.example.org")
            challenger = Applicant(stranger, shop.origin)
            challenger.publish(dns)
            challenger.verify()
            self.shell["DISPUTE_UUID"] = shop.claim()["disputes"][0]["dispute_uuid"]


@pytest.mark.full
def test_every_call_has_an_example_that_works(request):
    # The tests' own calls come from another address, so that only curl's count.
    request.getfixturevalue("stranger").http = world.http_client("192.0.2.1")
    with chromium.serving() as url:
        reader = Reader(url, request)
        for block in code_blocks("api/README.md", "sh") + code_blocks("api/calls.md", "sh"):
            for line in block.splitlines():
                reader.follow(line)

    calls = AuditEntry.objects.filter(event="api.call", address="127.0.0.1", subject__contains=" /ucap/v1/")
    made = {
        (method, resolve(path, settings.API_URLCONF).func.view_class)
        for method, path in map(str.split, calls.values_list("subject", flat=True))
    }
    assert not [
        f"{method} {path}"
        for path, view in all_routes()
        if path.startswith("/ucap/v1/")
        for method in view().allowed_methods
        if (method, view) not in made
    ]
