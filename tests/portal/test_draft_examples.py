"""The draft's example requests, read from its own text and sent as printed."""

import json
import os
import re
from pathlib import Path

import pytest

from tests.portal import world
from tests.support.clients import ok

SHARED = os.environ.get("UCAP_SHARED_DIR")
pytestmark = pytest.mark.skipif(not SHARED, reason="UCAP_SHARED_DIR does not name the folder of public files")


@pytest.fixture(scope="module")
def draft():
    return Path(SHARED, "spec", "draft-neve-ucap-00.txt").read_text()


def example_after(draft, words):
    return re.search(r"^\{$.*?^\}(?=¶)", draft[draft.index(words) :], re.DOTALL | re.MULTILINE)[0]


def send(draft, site, start):
    method, path, fields = re.search(
        rf"^({start.split()[0]}) (\S+) HTTP/1.1 (.*)¶", draft[draft.index(start) :]
    ).groups()
    headers = dict(
        re.findall(r"([A-Z][\w-]+): ((?:Bearer )?\S+)", fields.replace("<domain-scoped-token>", site.token))
    )
    assert {"Host", "Authorization"} <= headers.keys()
    content = example_after(draft, start) if method == "POST" else None
    return site.http.request(method, path, headers=headers, content=content)


@pytest.fixture
def record(draft, fleet):
    """The printed record, made today so that it has not expired."""
    printed = json.loads(example_after(draft, "GET /ucap/v1/requests/"))
    fleet.crawl(**{name: printed[name] for name in ("url", "request_uuid", "method", "source_ip")})
    return printed


@pytest.mark.requirement("DIS-1")
def test_metadata(draft):
    printed = json.loads(example_after(draft, "Example metadata document"))
    served = ok(world.http_client(base_url="https://bots.example.net").get("/.well-known/ucap"))
    assert {name: served[name] for name in printed} == printed


@pytest.mark.requirement("VER-1", "API-1")
def test_lookup(draft, owner, record):
    served = ok(send(draft, owner, "GET /ucap/v1/requests/"))
    for name in ("timestamp", "record_retention_until"):
        assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+Z", served[name])
        record[name] = served[name]
    assert served.items() >= record.items()


@pytest.mark.requirement("ABU-3", "ABU-5", "API-7")
def test_report_and_status(draft, owner, record, staff):
    response = send(draft, owner, "POST /ucap/v1/abuse-reports")
    created = ok(response, 201)
    assert created["status"] == "received"
    assert response.headers["Location"].endswith(f"/abuse-reports/{created['report_uuid']}")

    printed = json.loads(example_after(draft, "Recognized status values"))
    staff.post(
        f"/cases/{created['report_uuid']}/status", {name: printed[name] for name in ("status", "message")}
    )
    served = ok(owner.get(f"/abuse-reports/{created['report_uuid']}"))
    own = {name: served[name] for name in ("report_uuid", "created_at", "updated_at")}
    assert served.items() >= (printed | own).items()


def test_exclusion(draft, owner):
    created = ok(send(draft, owner, "POST /ucap/v1/exclusions"), 201)
    assert (created["scope"], created["status"]) == ({"type": "origin"}, "pending")
    assert {"exclusion_uuid", "updated_at"} <= created.keys()
